#include "core/cuda/cupti_profiler.h"

#include <chrono>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/cuda/cupti_records.h"
#include "core/cuda/torch_graph.h"

namespace graphstep {
namespace {

constexpr std::size_t buffer_bytes = 4 << 20;
/// Plain KERNEL would make the GPU run one kernel at a time.
constexpr std::array traced_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                  CUPTI_ACTIVITY_KIND_MEMCPY,
                                  CUPTI_ACTIVITY_KIND_MEMSET,
                                  CUPTI_ACTIVITY_KIND_RUNTIME,
                                  CUPTI_ACTIVITY_KIND_DRIVER,
                                  CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};

/// The callbacks belong to the process, come on any thread, and may come after the profiler has gone.
struct Inbox {
    std::mutex mutex;
    Activity activity;
};

Inbox& inbox() {
    static auto* const instance = new Inbox;
    return *instance;
}

void require_cupti(CUptiResult result) {
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        throw GpuError(0,
                       "another profiler holds CUPTI, such as Nsight, cuda-gdb, or torch.profiler once it "
                       "has been used");
    }
    if (result != CUPTI_SUCCESS) {
        const char* text = nullptr;
        throw GpuError(0,
                       std::string("CUPTI reports ") + (cuptiGetResultString(result, &text) == CUPTI_SUCCESS
                                                            ? text
                                                            : "error " + std::to_string(result)));
    }
}

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
    *buffer = static_cast<std::uint8_t*>(std::calloc(buffer_bytes, 1));
    *size = *buffer != nullptr ? buffer_bytes : 0;
    *most_records = 0;
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                          std::size_t /*size*/, std::size_t filled) {
    const std::scoped_lock lock(inbox().mutex);
    try {
        decode_buffer({buffer, filled}, inbox().activity);
    } catch (const std::bad_alloc&) {
        ++inbox().activity.dropped;
    }
    std::free(buffer);
}

void CUPTIAPI note_clone(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    if (domain != CUPTI_CB_DOMAIN_RESOURCE || id != CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
        return;
    }
    const auto* graph =
        static_cast<const CUpti_GraphData*>(static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor);
    std::uint64_t clone = 0;
    std::uint64_t original = 0;
    if (graph != nullptr && cuptiGetGraphNodeId(graph->node, &clone) == CUPTI_SUCCESS &&
        cuptiGetGraphNodeId(graph->originalNode, &original) == CUPTI_SUCCESS) {
        const std::scoped_lock lock(inbox().mutex);
        inbox().activity.clones[clone] = original;
    }
}

/// CUPTI's own default, which PyTorch's profiler may have replaced with one that counts cycles.
std::uint64_t CUPTIAPI wall_clock() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

class CuptiProfiler : public Profiler {
public:
    CuptiProfiler() { require_cupti(cuptiSubscribe(&subscriber_, &note_clone, nullptr)); }
    CuptiProfiler(const CuptiProfiler&) = delete;
    CuptiProfiler& operator=(const CuptiProfiler&) = delete;

    // Without cuptiFinalize, which is known to crash with graphs and to leave later traces empty.
    ~CuptiProfiler() override {
        for (const CUpti_ActivityKind kind : traced_kinds) {
            cuptiActivityDisable(kind);
        }
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        cuptiUnsubscribe(subscriber_);
        const std::scoped_lock lock(inbox().mutex);
        inbox().activity = {};
    }

    void start() {
        require_cupti(cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE,
                                          CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED));
        cuptiActivityRegisterTimestampCallback(&wall_clock);
        require_cupti(cuptiActivityRegisterCallbacks(&give_buffer, &take_buffer));
        for (const CUpti_ActivityKind kind : traced_kinds) {
            require_cupti(cuptiActivityEnable(kind));
        }
    }

    // An op whose mark is lost shows up as unmatched work.
    void push_mark(std::uint64_t mark) override { cuptiActivityPushExternalCorrelationId(mark_kind, mark); }
    void pop_mark() override {
        std::uint64_t mark = 0;
        cuptiActivityPopExternalCorrelationId(mark_kind, &mark);
    }

    std::uint64_t node_id(NodeHandle node) override {
        std::uint64_t id = 0;
        return cuptiGetGraphNodeId(static_cast<CUgraphNode>(node), &id) == CUPTI_SUCCESS ? id : 0;
    }

    std::uint32_t executable_id(CudaGraph& graph) override {
        std::uint32_t id = 0;
        return cuptiGetGraphExecId(executable_of(graph), &id) == CUPTI_SUCCESS ? id : 0;
    }

    Activity collect() override {
        // Unforced, one unfinished record would hold its whole buffer back.
        require_cupti(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
        std::size_t dropped = 0;
        cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
        const std::scoped_lock lock(inbox().mutex);
        Activity activity = std::exchange(inbox().activity, {.clones = inbox().activity.clones});
        activity.dropped += static_cast<std::int64_t>(dropped);
        return activity;
    }

private:
    CUpti_SubscriberHandle subscriber_ = nullptr;
};

}  // namespace

std::unique_ptr<Profiler> start_cupti_profiler() {
    auto profiler = std::make_unique<CuptiProfiler>();
    profiler->start();
    return profiler;
}

}  // namespace graphstep
