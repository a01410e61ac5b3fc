// CUPTI's activity records, with the times that the CPU's kernels took.

#include <cupti.h>

#include <utility>

#include "core/device/runtime/calls.h"

using namespace graphstep;
using namespace graphstep::runtime;
using device::Executable;
using device::Node;

namespace {

/// Every record gets this much room. The real sizes are tested with the real library, in tests/cuda.
constexpr std::size_t record_bytes = 256;

CUpti_CallbackFunc subscriber_callback = nullptr;
CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
CUpti_BuffersCallbackCompleteFunc complete_buffer = nullptr;

template <typename Record>
Record& place(std::uint8_t* room, CUpti_ActivityKind kind, const ActivityRecord& from) {
    auto* record = new (room) Record{kind};
    record->start = from.start_ns;
    record->end = from.end_ns;
    record->correlationId = from.correlation;
    if constexpr (requires { record->streamId; }) {
        record->streamId = from.stream;
        record->graphNodeId = from.node_id;
    }
    return *record;
}

void lay_out(std::uint8_t* room, const ActivityRecord& record) {
    if (record.kind == GpuEventKind::kernel) {
        auto& kernel = place<CUpti_ActivityKernel9>(room, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, record);
        kernel.name = record.name.c_str();
        kernel.gridX = static_cast<std::int32_t>(record.grid[0]);
        kernel.gridY = static_cast<std::int32_t>(record.grid[1]);
        kernel.gridZ = static_cast<std::int32_t>(record.grid[2]);
    } else if (record.kind == GpuEventKind::copy) {
        place<CUpti_ActivityMemcpy5>(room, CUPTI_ACTIVITY_KIND_MEMCPY, record);
    } else if (record.kind == GpuEventKind::fill) {
        place<CUpti_ActivityMemset4>(room, CUPTI_ACTIVITY_KIND_MEMSET, record);
    } else {
        place<CUpti_ActivityAPI>(room, CUPTI_ACTIVITY_KIND_RUNTIME, record).cbid =
            record.name == "cudaGraphLaunch" ? 1 : 0;
    }
}

void deliver(const std::function<void(std::uint8_t*)>& write_record) {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t most_records = 0;
    request_buffer(&buffer, &size, &most_records);
    write_record(buffer);
    complete_buffer(nullptr, 0, buffer, size, record_bytes);
}

}  // namespace

void graphstep::runtime::announce_clones(const Executable& executable) {
    for (const Node& node : executable.graph->nodes) {
        Node clone{.id = executable.id_of(node)};
        CUpti_GraphData nodes{.node = reinterpret_cast<CUgraphNode>(&clone),
                              .originalNode = reinterpret_cast<CUgraphNode>(const_cast<Node*>(&node))};
        const CUpti_ResourceData resource{.resourceDescriptor = &nodes};
        if (subscriber_callback != nullptr) {
            subscriber_callback(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                                &resource);
        }
    }
}

CUDA_ENTRY CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback,
                                      void* /*user*/) {
    if (subscriber_callback != nullptr) {
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    subscriber_callback = callback;
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*subscriber*/) {
    subscriber_callback = nullptr;
    driver().activity.stop();
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiEnableCallback(std::uint32_t /*on*/, CUpti_SubscriberHandle /*subscriber*/,
                                           CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/) {
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc /*clock*/) {
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                                      CUpti_BuffersCallbackCompleteFunc complete) {
    request_buffer = request;
    complete_buffer = complete;
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiActivityEnable(CUpti_ActivityKind /*kind*/) {
    driver().activity.start();
    return request_buffer != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}
CUDA_ENTRY CUptiResult cuptiActivityDisable(CUpti_ActivityKind /*kind*/) {
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind /*kind*/,
                                                              std::uint64_t mark) {
    driver().activity.push_mark(mark);
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind /*kind*/,
                                                             std::uint64_t* /*mark*/) {
    driver().activity.pop_mark();
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiActivityFlushAll(std::uint32_t /*flags*/) {
    const Activity activity = driver().activity.take();
    for (const ActivityRecord& record : activity.records) {
        deliver([&](std::uint8_t* room) { lay_out(room, record); });
    }
    for (const auto& mark : activity.marks) {
        deliver([&](std::uint8_t* room) {
            new (room) CUpti_ActivityExternalCorrelation{CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                                                         CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2, mark.second,
                                                         mark.first};
        });
    }
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t /*filled*/,
                                                  CUpti_Activity** record) {
    return std::exchange(*record, reinterpret_cast<CUpti_Activity*>(buffer)) == nullptr
               ? CUPTI_SUCCESS
               : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
CUDA_ENTRY CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                                         std::size_t* dropped) {
    *dropped = 0;
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain /*domain*/, std::uint32_t id,
                                            const char** name) {
    *name = id == 1 ? "cudaGraphLaunch_v10000" : "cudaLaunchKernel_v7000";
    return CUPTI_SUCCESS;
}
CUDA_ENTRY CUptiResult cuptiGetGraphNodeId(CUgraphNode node, std::uint64_t* id) {
    *id = reinterpret_cast<const Node*>(node)->id;
    return CUPTI_SUCCESS;
}
// With no id for the executable, records can be joined by the clones alone.
CUDA_ENTRY CUptiResult cuptiGetGraphExecId(CUgraphExec /*executable*/, std::uint32_t* /*id*/) {
    return CUPTI_ERROR_NOT_SUPPORTED;
}
