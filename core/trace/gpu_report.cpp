#include "core/trace/gpu_report.h"

#include <algorithm>

namespace graphstep {

const GraphTrial* GpuReport::trial(Execution execution) const {
    const auto found = std::ranges::find(trials, execution, &GraphTrial::execution);
    return found == trials.end() ? nullptr : &*found;
}

std::pair<KernelId, KernelId> GpuReport::nodes_of(OpId op) const {
    const auto [first, end] = std::ranges::equal_range(nodes, op, {}, &CudaNode::op);
    return {static_cast<KernelId>(first - nodes.begin()), static_cast<KernelId>(end - nodes.begin())};
}

std::vector<std::int64_t> GpuReport::node_times() const {
    std::vector<std::int64_t> times(nodes.size(), -1);
    for (const GpuEvent& event : events) {
        if (event.execution == Execution::one_stream && event.node != no_id) {
            times[event.node] = std::max<std::int64_t>(times[event.node], 0) + event.time.duration_ns;
        }
    }
    return times;
}

std::string_view name_of(CudaNodeKind kind) {
    return std::array{"kernel",      "memcpy", "memset", "empty",       "host",
                      "child-graph", "event",  "memory", "conditional", "other"}
        .at(static_cast<int>(kind));
}

std::string_view name_of(Execution execution) {
    return std::array{"eager", "model-graph", "one-stream", "multi-stream"}.at(static_cast<int>(execution));
}

std::string_view name_of(GpuEventKind kind) {
    return std::array{"kernel", "memcpy", "memset", "call"}.at(static_cast<int>(kind));
}

}  // namespace graphstep
