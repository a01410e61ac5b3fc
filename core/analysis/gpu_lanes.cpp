#include "core/analysis/gpu_lanes.h"

#include <algorithm>

#include "core/timeline/assembly.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

Section gpu_section(const GpuTrace& trace, bool is_virtual) {
    const bool eager = trace.execution == Execution::eager;
    const std::string gaps = trace_gaps_text(trace);
    return {eager                                      ? "Eager kernels"
            : trace.execution == Execution::one_stream ? "Graph, captured on 1 stream"
                                                       : "Graph, captured on several streams",
            std::string(is_virtual ? "on the virtual GPU" : "by CUPTI") +
                (eager ? ", with the recorder on" : "") + "; the median of 3" +
                (gaps.empty() ? "" : "; " + gaps)};
}

}  // namespace

bool add_gpu_section(Timeline& timeline, const Capture& capture, const StreamAnalysis& analysis,
                     Execution execution) {
    const auto trace = std::ranges::find(capture.gpu.traces, execution, &GpuTrace::execution);
    if (trace == capture.gpu.traces.end()) {
        return false;
    }
    SectionBuilder section(timeline, capture, analysis, gpu_section(*trace, capture.options.emulated));
    std::map<LaneId, std::vector<Interval>> work;
    for (const GpuEvent& event : capture.gpu.events) {
        if (event.execution != execution) {
            continue;
        }
        const bool is_call = event.kind == GpuEventKind::host_call;
        const std::string name =
            event.kind == GpuEventKind::kernel ? short_kernel_name(event.name) : event.name;
        const Label label{!is_call                                        ? SliceKind::unmatched
                          : name.find("GraphLaunch") != std::string::npos ? SliceKind::graph_launch
                                                                          : SliceKind::launch,
                          name};
        const LaneId lane = section.lane(is_call ? no_id : event.stream, "host");
        const Slice slice = event.op == no_id ? section.slice(event.time, label)
                                              : section.op_slice(event.time, event.op, label, event.node);
        section.add(lane, is_call ? Layer::calls : Layer::work, slice);
        if (!is_call && execution != Execution::eager) {
            work[lane].push_back(slice.time);
        }
    }
    for (const auto& [lane, times] : work) {
        const std::int64_t start = std::ranges::min(times, {}, &Interval::start_ns).start_ns;
        const std::int64_t end = std::ranges::max(times, {}, &Interval::end_ns).end_ns();
        section.add(lane, Layer::graphs, graph_slice(timeline, {start, end - start}, std::ssize(times), 0));
    }
    section.finish();
    return true;
}

}  // namespace graphstep
