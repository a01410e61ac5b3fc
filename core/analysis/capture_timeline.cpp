#include "core/analysis/capture_timeline.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/analysis/gpu/gpu_lanes.h"
#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// Deeper modules would push the ops off a small screen; the op tree shows them all.
constexpr std::size_t module_rows = 3;
constexpr int most_simulated_rows = 64;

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

/// `times` and `stream_of` are by task.
Lane stream_lane(const Capture& capture, const TaskGraph& graph, const std::vector<Interval>& times,
                 const std::vector<int>& stream_of) {
    Lane lane{.rows_are_streams = true};
    for (std::size_t task = 0; task < graph.tasks.size(); ++task) {
        const OpId id = graph.tasks[task].op;
        const Op& op = capture.main().ops[id];
        lane.rows.resize(std::max<std::size_t>(lane.rows.size(), stream_of[task] + 1));
        lane.rows[stream_of[task]].push_back({times[task], std::string(op_name(capture.symbols, op)),
                                              module_path(capture.symbols, capture.main(), op.call),
                                              slice_kind(op), id, id + 1});
        lane.duration_ns = std::max(lane.duration_ns, times[task].end_ns());
    }
    return lane;
}

Lane simulated_lane(const Capture& capture, const StreamAnalysis& analysis) {
    const Schedule schedule = analysis.schedule.streams > most_simulated_rows
                                  ? analysis.schedule_for(most_simulated_rows)
                                  : analysis.schedule;
    std::vector<Interval> times;
    std::ranges::transform(
        simulate(analysis.reduced, analysis.durations_ns, schedule.stream_of), analysis.durations_ns,
        std::back_inserter(times),
        [](std::int64_t start, std::int64_t duration) { return Interval{start, duration}; });
    Lane lane = stream_lane(capture, analysis.graph, times, schedule.stream_of);
    lane.name = "Simulated on " + count_text(schedule.streams, "stream");
    lane.method = "not measured: as if each had a processor";
    return lane;
}

Lane whole_call_lane(std::string name, const Spread& time, const char* why_whole) {
    return {std::move(name),
            spread_text(time),
            time.median_ns,
            {{{{0, time.median_ns}, "the whole call", why_whole, SliceKind::whole_call}}}};
}

void add_cpu_replays(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis,
                     std::vector<Lane>& lanes) {
    const ReplayTiming& timing = capture.replay_timing;
    if (analysis.from_replay) {
        lanes.push_back({"Replay", "on one stream; " + spread_text(timing.spread()), timing.duration_ns,
                         lane_rows(capture.symbols, capture.main(), outline, timing.ops)});
    }
    if (const std::optional<StreamMeasurement> measured = stream_measurement(capture, analysis)) {
        Lane& lane = lanes.emplace_back(
            stream_lane(capture, analysis.graph, timing.threaded.tasks, timing.threaded.stream_of));
        lane.name = "Replay on " + count_text(measured->streams, "stream");
        lane.method = spread_text(timing.threaded.time) + ", on " + count_text(timing.threaded.cores, "core");
        lane.duration_ns = timing.threaded.time.median_ns;
    }
}

void add_gpu_lanes(const Capture& capture, std::vector<Lane>& lanes) {
    const ReplayTiming& timing = capture.replay_timing;
    for (const Execution execution : {Execution::eager, Execution::one_stream, Execution::many_streams}) {
        const Spread time = execution == Execution::one_stream ? timing.spread() : timing.threaded.time;
        if (std::optional<Lane> lane = gpu_lane(capture, execution)) {
            lanes.push_back(std::move(*lane));
        } else if (execution != Execution::eager && time.runs > 0) {
            lanes.push_back(whole_call_lane(
                execution == Execution::one_stream ? "Graph on 1 stream" : "Graph on several streams", time,
                "CUPTI did not time its kernels"));
        }
    }
}

}  // namespace

Timeline capture_timeline(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis) {
    const Environment& environment = capture.environment;
    Timeline timeline{capture.options.target,
                      fmt::format("Measured on {}, PyTorch {}.", machine_text(capture), environment.torch)};
    if (capture.main_run == no_id) {
        return timeline;
    }
    const Run& recorded = capture.main();
    if (const Spread& eager = capture.replay_timing.eager; eager.runs > 0) {
        timeline.lanes.push_back(
            whole_call_lane("Eager, no probes", eager, "timing its ops would take probes"));
    }
    capture.on_gpu() ? add_gpu_lanes(capture, timeline.lanes)
                     : add_cpu_replays(capture, outline, analysis, timeline.lanes);
    const bool measured = stream_measurement(capture, analysis).has_value();
    if (analysis.schedule.streams > 1 &&
        (!measured || (analysis.capped() && analysis.schedule_cap != capture.options.streams))) {
        timeline.lanes.push_back(simulated_lane(capture, analysis));
    }
    std::vector<Interval> times(recorded.ops.size());
    std::ranges::transform(recorded.ops, times.begin(), &Op::time);
    timeline.lanes.push_back(
        {"Eager",
         recorded.kind == RunKind::retrace ? "one call, recorded beside a replay whose time is left out"
         : capture.on_gpu() ? "one call, with the recorder on and a wait for the GPU after each op"
                            : "one call, with the recorder on",
         recorded.duration_ns, lane_rows(capture.symbols, recorded, outline, times)});
    timeline.duration_ns = std::ranges::max_element(timeline.lanes, {}, &Lane::duration_ns)->duration_ns;
    return timeline;
}

}  // namespace graphstep
