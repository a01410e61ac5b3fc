#include "core/cuda/cupti_records.h"

namespace graphstep {
namespace {

template <typename Record>
ActivityRecord device_work(GpuEventKind kind, const Record& record, std::string name) {
    return {kind,
            std::move(name),
            record.start,
            record.end,
            record.streamId,
            record.correlationId,
            record.graphNodeId};
}

const char* copy_name(int kind) {
    switch (kind) {
        case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
            return "memcpy to device";
        case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
            return "memcpy to host";
        case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
            return "memcpy on device";
        default:
            return "memcpy";
    }
}

ActivityRecord host_call(const CUpti_ActivityAPI& call) {
    const char* found = nullptr;
    const CUpti_CallbackDomain domain =
        call.kind == CUPTI_ACTIVITY_KIND_RUNTIME ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
    const std::string name =
        cuptiGetCallbackName(domain, call.cbid, &found) == CUPTI_SUCCESS && found != nullptr
            ? found
            : "CUDA call " + std::to_string(call.cbid);
    // Names end in the release that brought them: cudaLaunchKernel_v7000.
    return {.kind = GpuEventKind::host_call,
            .name = name.substr(0, name.find('_')),
            .start_ns = call.start,
            .end_ns = call.end,
            .correlation = call.correlationId};
}

// The loaded library chooses the struct. Each later one only adds fields to the oldest, which is used here.
void decode_record(const CUpti_Activity& record, Activity& activity) {
    switch (record.kind) {
        case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
            const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
            activity.records.push_back(
                device_work(GpuEventKind::kernel, kernel, kernel.name != nullptr ? kernel.name : ""));
            activity.records.back().grid = {kernel.gridX, kernel.gridY, kernel.gridZ};
            break;
        }
        case CUPTI_ACTIVITY_KIND_MEMCPY: {
            const auto& copy = reinterpret_cast<const CUpti_ActivityMemcpy5&>(record);
            activity.records.push_back(device_work(GpuEventKind::copy, copy, copy_name(copy.copyKind)));
            break;
        }
        case CUPTI_ACTIVITY_KIND_MEMSET:
            activity.records.push_back(device_work(
                GpuEventKind::fill, reinterpret_cast<const CUpti_ActivityMemset4&>(record), "memset"));
            break;
        case CUPTI_ACTIVITY_KIND_RUNTIME:
        case CUPTI_ACTIVITY_KIND_DRIVER:
            activity.records.push_back(host_call(reinterpret_cast<const CUpti_ActivityAPI&>(record)));
            break;
        case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
            if (const auto& mark = reinterpret_cast<const CUpti_ActivityExternalCorrelation&>(record);
                mark.externalKind == mark_kind) {
                activity.marks[mark.correlationId] = mark.externalId;
            }
            break;
        default:
            break;
    }
}

}  // namespace

void decode_buffer(std::span<std::uint8_t> filled, Activity& activity) {
    CUpti_Activity* record = nullptr;
    while (!filled.empty()) {
        if (const CUptiResult result = cuptiActivityGetNextRecord(filled.data(), filled.size(), &record);
            result != CUPTI_SUCCESS) {
            activity.dropped += result == CUPTI_ERROR_MAX_LIMIT_REACHED ? 0 : 1;
            return;
        }
        decode_record(*record, activity);
    }
}

}  // namespace graphstep
