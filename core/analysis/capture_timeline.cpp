#include "core/analysis/capture_timeline.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/analysis/gpu_lanes.h"
#include "core/analysis/imitation.h"
#include "core/base/text.h"
#include "core/timeline/assembly.h"
#include "core/trace/describe.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

/// Deeper modules would push the ops off a small screen; the op tree shows them all.
constexpr std::size_t module_rows = 3;
constexpr int most_simulated_streams = 64;

class CaptureSections {
public:
    CaptureSections(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis,
                    Timeline& timeline)
        : capture_(capture),
          outline_(outline),
          analysis_(analysis),
          timing_(capture.replay_timing),
          timeline_(timeline) {}

    void add_all() {
        if (timing_.eager.runs > 0) {
            add_whole_call("Eager, no probes", timing_.eager, "timing its ops would take probes");
        }
        add_recorded_call("Eager");
        capture_.on_gpu() ? add_gpu_executions() : add_cpu_replays();
        const bool measured = stream_measurement(capture_, analysis_).has_value();
        if (analysis_.schedule.streams > 1 &&
            (!measured || (analysis_.capped() && analysis_.schedule_cap != capture_.options.streams))) {
            add_simulation();
        }
    }

    void add_recorded_call(std::string name) {
        const Run& recorded = capture_.main();
        add_nested(
            {std::move(name),
             recorded.kind == RunKind::retrace ? "one call, recorded beside a replay whose time is left out"
             : capture_.on_gpu() ? "one call, with the recorder on and a wait for the GPU after each op"
                                 : "one call, with the recorder on",
             recorded.duration_ns},
            recorded.times);
    }

private:
    /// `times` is by op.
    void add_nested(Section heading, const ChunkedVector<Interval>& times) {
        SectionBuilder section(timeline_, capture_, analysis_, std::move(heading));
        std::vector<std::size_t> row_inside(outline_.nodes.size(), 0);
        for (NodeId id = Outline::root + 1; id < std::ssize(outline_.nodes); ++id) {
            const OutlineNode& node = outline_[id];
            const bool shown =
                node.kind == OutlineNode::Kind::phase || node.kind == OutlineNode::Kind::module;
            row_inside[id] = row_inside[node.parent] + (shown ? 1 : 0);
            if (shown && row_inside[id] <= module_rows) {
                const std::int64_t start = times[node.first_op].start_ns;
                std::string arguments;
                append_argument(arguments, {"type", json_text(node.detail)});
                section.add(section.lane(no_id), Layer::nest,
                            section.slice({start, times[node.end_op - 1].end_ns() - start},
                                          {SliceKind::module, node.title, {}, arguments},
                                          {node.first_op, node.end_op}));
            }
        }
        for (OpId op = 0; op < std::ssize(times); ++op) {
            section.add(section.lane_for(op, no_id), Layer::work, section.op_slice(times[op], op));
        }
        section.finish();
    }

    /// `times` and `stream_of` are by task.
    void add_streams(Section heading, const ChunkedVector<Interval>& times,
                     const ChunkedVector<int>& stream_of) {
        SectionBuilder section(timeline_, capture_, analysis_, std::move(heading));
        for (std::size_t task = 0; task < analysis_.graph.tasks.size(); ++task) {
            const OpId op = analysis_.graph.tasks[task].op;
            section.add(section.lane_for(op, stream_of[task]), Layer::work,
                        section.op_slice(times[task], op));
        }
        section.finish();
    }

    void add_whole_call(std::string name, const Spread& time, const char* why_whole) {
        SectionBuilder section(timeline_, capture_, analysis_, {std::move(name), spread_text(time)});
        std::string arguments;
        append_argument(arguments, {"note", json_text(why_whole)});
        section.add(
            section.lane(no_id, "call"), Layer::nest,
            section.slice({0, time.median_ns}, {SliceKind::whole_call, "the whole call", {}, arguments}));
        section.finish();
    }

    void add_simulation() {
        const Schedule schedule = analysis_.schedule.streams > most_simulated_streams
                                      ? analysis_.schedule_for(most_simulated_streams)
                                      : analysis_.schedule;
        ChunkedVector<Interval> times;
        std::ranges::transform(
            simulate(analysis_.reduced, analysis_.durations_ns, schedule.stream_of), analysis_.durations_ns,
            std::back_inserter(times),
            [](std::int64_t start, std::int64_t duration) { return Interval{start, duration}; });
        add_streams({"Simulated on " + count_text(schedule.streams, "stream"),
                     "not measured: as if each had a processor"},
                    times, schedule.stream_of);
    }

    void add_cpu_replays() {
        if (analysis_.from_replay) {
            add_nested({"Replay", "on one stream; " + spread_text(timing_.spread()), timing_.duration_ns},
                       timing_.ops);
        }
        if (const std::optional<StreamMeasurement> measured = stream_measurement(capture_, analysis_)) {
            const StreamTiming& threaded = timing_.threaded;
            add_streams({"Replay on " + count_text(measured->streams, "stream"),
                         spread_text(threaded.time) + ", on " + count_text(threaded.cores, "core"),
                         threaded.time.median_ns},
                        threaded.tasks, threaded.stream_of);
        }
    }

    void add_gpu_executions() {
        for (const Execution execution : {Execution::eager, Execution::one_stream, Execution::many_streams}) {
            const Spread time = execution == Execution::one_stream ? timing_.spread() : timing_.threaded.time;
            if (!add_gpu_section(timeline_, capture_, analysis_, execution) &&
                execution != Execution::eager && time.runs > 0) {
                add_whole_call(
                    execution == Execution::one_stream ? "Graph on 1 stream" : "Graph on several streams",
                    time, "CUPTI did not time its kernels");
            }
        }
    }

    const Capture& capture_;
    const Outline& outline_;
    const StreamAnalysis& analysis_;
    const ReplayTiming& timing_;
    Timeline& timeline_;
};

std::string measured_on(const Capture& capture) {
    return fmt::format("Measured on {}, PyTorch {}.", machine_text(capture), capture.environment.torch);
}

}  // namespace

Timeline capture_timeline(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis) {
    Timeline timeline{capture.options.target, measured_on(capture)};
    if (const std::string rank = rank_text(capture.environment.job); !rank.empty()) {
        timeline.caption += " " + rank + ".";
        timeline.rank = capture.environment.job.rank;
        timeline.world_size = capture.environment.job.world_size;
    }
    if (capture.main_run != no_id) {
        CaptureSections(capture, outline, analysis, timeline).add_all();
    }
    finish_timeline(timeline);
    return timeline;
}

Timeline recorded_call_timeline(const Capture& capture) {
    Timeline timeline{capture.options.target, measured_on(capture)};
    if (capture.main_run != no_id) {
        const Outline outline = build_outline(capture);
        const StreamAnalysis analysis(capture, 0);
        CaptureSections(capture, outline, analysis, timeline).add_recorded_call({});
    } else {
        timeline.sections.push_back({{}, "it failed before its first call"});
    }
    finish_timeline(timeline);
    return timeline;
}

}  // namespace graphstep
