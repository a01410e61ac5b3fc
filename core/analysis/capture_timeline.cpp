#include "core/analysis/capture_timeline.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// Deeper modules would push the ops off a small screen; the op tree shows them all.
constexpr std::size_t module_rows = 3;

SliceKind slice_kind(const Op& op) {
    if (op.kind != OpKind::work) {
        return SliceKind::view;
    }
    return op.backward ? SliceKind::backward : SliceKind::forward;
}

std::vector<std::vector<Slice>> lane_rows(const Symbols& symbols, const Run& run, const Outline& outline,
                                          const std::vector<Interval>& times) {
    std::vector<std::vector<Slice>> rows;
    std::vector<std::size_t> row_inside(outline.nodes.size(), 0);
    for (NodeId id = Outline::root + 1; id < std::ssize(outline.nodes); ++id) {
        const OutlineNode& node = outline[id];
        const std::size_t row = row_inside[node.parent];
        const bool shown = node.kind == OutlineNode::Kind::phase || node.kind == OutlineNode::Kind::module;
        row_inside[id] = row + (shown ? 1 : 0);
        if (shown && row < module_rows) {
            const std::int64_t start = times[node.first_op].start_ns;
            rows.resize(std::max(rows.size(), row + 1));
            rows[row].push_back({{start, std::max<std::int64_t>(times[node.end_op - 1].end_ns() - start, 0)},
                                 node.title,
                                 node.detail,
                                 SliceKind::module,
                                 node.first_op,
                                 node.end_op});
        }
    }
    std::vector<Slice>& ops = rows.emplace_back();
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        ops.push_back({times[id], std::string(op_name(symbols, op)), module_path(symbols, run, op.call),
                       slice_kind(op), id, id + 1});
    }
    return rows;
}

}  // namespace

Timeline capture_timeline(const Capture& capture, int run, const Outline& outline) {
    const Environment& environment = capture.environment;
    Timeline timeline{capture.options.target,
                      fmt::format("Measured on {}, {}, PyTorch {}.", environment.processor,
                                  count_text(environment.threads, "thread"), environment.torch)};
    if (run == no_id) {
        return timeline;
    }
    const Run& recorded = capture.runs[run];
    std::vector<Interval> times(recorded.ops.size());
    std::ranges::transform(recorded.ops, times.begin(), &Op::time);
    timeline.lanes.push_back({"Eager",
                              recorded.kind == RunKind::retrace
                                  ? "one call, recorded beside a replay whose time is left out"
                                  : "one call, with the recorder on",
                              recorded.duration_ns, lane_rows(capture.symbols, recorded, outline, times)});
    if (const ReplayTiming& timing = capture.replay_timing;
        timing.replays > 0 && run == capture.captured_run()) {
        timeline.lanes.push_back(
            {"Replay",
             fmt::format("median of {}, from {} to {}", timing.replays, duration_text(timing.shortest_ns),
                         duration_text(timing.longest_ns)),
             timing.duration_ns, lane_rows(capture.symbols, recorded, outline, timing.ops)});
    }
    timeline.duration_ns = std::ranges::max_element(timeline.lanes, {}, &Lane::duration_ns)->duration_ns;
    return timeline;
}

}  // namespace graphstep
