#include "core/analysis/gpu/gpu_lanes.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

Slice slice_of(const Capture& capture, const GpuEvent& event) {
    const bool is_call = event.kind == GpuEventKind::host_call;
    Slice slice{event.time, event.kind == GpuEventKind::kernel ? short_kernel_name(event.name) : event.name,
                is_call ? "" : "joined to no op", is_call ? SliceKind::launch : SliceKind::unmatched};
    if (event.op != no_id) {
        slice.detail = module_path(capture.symbols, capture.main(), capture.main().ops[event.op].call);
        slice.kind = is_call                                 ? SliceKind::launch
                     : capture.main().ops[event.op].backward ? SliceKind::backward
                                                             : SliceKind::forward;
        slice.first_op = event.op;
        slice.end_op = event.op + 1;
        slice.node = event.node;
    }
    return slice;
}

}  // namespace

std::optional<Lane> gpu_lane(const Capture& capture, Execution execution) {
    const auto trace = std::ranges::find(capture.gpu.traces, execution, &GpuTrace::execution);
    if (trace == capture.gpu.traces.end()) {
        return std::nullopt;
    }
    std::vector<const GpuEvent*> events;
    for (const GpuEvent& event : capture.gpu.events) {
        if (event.execution == execution) {
            events.push_back(&event);
        }
    }
    const auto stream_of = [](const GpuEvent* event) {
        return event->kind == GpuEventKind::host_call ? no_id : event->stream;
    };
    std::ranges::stable_sort(
        events, {}, [&](const GpuEvent* event) { return std::pair(stream_of(event), event->time.start_ns); });
    Lane lane{
        .name = execution == Execution::eager        ? "Eager kernels"
                : execution == Execution::one_stream ? "Graph, captured on 1 stream"
                                                     : "Graph, captured on several streams",
        .method = std::string(execution == Execution::eager ? "by CUPTI, with the recorder on" : "by CUPTI") +
                  "; the median of 3",
        .rows_are_streams = true};
    if (const std::string gaps = trace_gaps_text(*trace); !gaps.empty()) {
        lane.method += "; " + gaps;
    }
    // A kernel can start before the one ahead of it on its stream has ended, and then takes a further row.
    std::size_t first_row = 0;
    for (std::size_t index = 0; index < events.size(); ++index) {
        const GpuEvent& event = *events[index];
        first_row =
            index > 0 && stream_of(events[index - 1]) == stream_of(&event) ? first_row : lane.rows.size();
        std::size_t row = first_row;
        while (row < lane.rows.size() && lane.rows[row].back().time.end_ns() > event.time.start_ns) {
            ++row;
        }
        if (row == lane.rows.size()) {
            lane.rows.emplace_back();
            lane.row_names.push_back(
                (stream_of(&event) == no_id ? "host" : "stream " + std::to_string(event.stream)) +
                (row > first_row ? ", overlapping" : ""));
        }
        lane.rows[row].push_back(slice_of(capture, event));
        lane.duration_ns = std::max(lane.duration_ns, event.time.end_ns());
    }
    return lane;
}

}  // namespace graphstep
