#include "core/engine/gpu/gpu_timing.h"

#include <torch/csrc/profiler/orchestration/observer.h>

#include "core/base/clock.h"
#include "core/gpu/activity_join.h"

namespace graphstep {
namespace {

constexpr int most_launch_rounds = 101;
constexpr int profiled_runs = 3;

std::int64_t time_launch(Gpu& gpu, GraphReplay& replay, const RunState& start) {
    replay.load(start);
    gpu.synchronize();
    const std::int64_t began = now_ns();
    replay.launch();
    return now_ns() - began;
}

/// Has each op's calls into CUDA carry its id.
class MarkingWatch : public OpWatch {
public:
    explicit MarkingWatch(Profiler& profiler) : profiler_(profiler) {}
    void before(OpId op) override { profiler_.push_mark(op); }
    void after(OpId /*op*/) override { profiler_.pop_mark(); }

private:
    Profiler& profiler_;
};

class Profiling {
public:
    Profiling(Gpu& gpu, const ExecutionsToTime& executions, GpuReport& report)
        : gpu_(gpu), profiler_(gpu.start_profiler()), executions_(executions), report_(report) {}

    std::vector<GpuEvent> profile(GraphReplay& replay, Execution execution) {
        ProfiledGraph graph{replay.nodes()};
        for (NodeHandle node : replay.handles()) {
            graph.captured_ids.push_back(profiler_->node_id(node));
        }
        replay.instantiate();
        graph.executable_id = profiler_->executable_id(replay.graph());
        return keep_median([&] { replay.load(executions_.start); },
                           [&]() -> std::optional<JoinedActivity> {
                               replay.launch();
                               return join_launch(profiler_->collect(), execution, graph, report_.nodes);
                           });
    }

    void profile_eager(RecordingSession& session) {
        const ChunkedVector<Op>& captured = executions_.one_stream.run().ops;
        keep_median(executions_.rewind, [&]() -> std::optional<JoinedActivity> {
            MarkingWatch watch(*profiler_);
            const std::unique_ptr<Recorder> recorder =
                session.new_recorder(RunKind::retrace, {}, {.watch = &watch, .keeps_values = false});
            bool returned = false;
            recorder->record([&] { returned = executions_.eager().has_value(); });
            gpu_.synchronize();
            Activity activity = profiler_->collect();
            // The marks stand for the captured run's ops only as far as this call ran the same ones.
            const ChunkedVector<Op>& ops = recorder->so_far().run.ops;
            const auto same =
                std::ranges::mismatch(ops, captured, {}, &Op::operator_id, &Op::operator_id).in1 -
                ops.begin();
            std::erase_if(activity.marks,
                          [&](const auto& mark) { return std::cmp_greater_equal(mark.second, same); });
            return returned ? std::optional(join_eager(activity, report_.nodes)) : std::nullopt;
        });
    }

private:
    std::vector<GpuEvent> keep_median(const std::function<void()>& prepare,
                                      const std::function<std::optional<JoinedActivity>()>& run) {
        std::vector<JoinedActivity> runs;
        // The first one pays for the profiler's own setting up.
        for (int index = 0; index <= profiled_runs; ++index) {
            prepare();
            gpu_.synchronize();
            profiler_->collect();
            std::optional<JoinedActivity> joined = run();
            if (!joined) {
                return {};
            }
            if (index > 0) {
                runs.push_back(std::move(*joined));
            }
        }
        std::ranges::sort(runs, {}, &JoinedActivity::duration_ns);
        JoinedActivity& median = runs[runs.size() / 2];
        report_.traces.push_back(median.trace);
        std::ranges::copy(median.events, std::back_inserter(report_.events));
        return std::move(median.events);
    }

    Gpu& gpu_;
    std::unique_ptr<Profiler> profiler_;
    const ExecutionsToTime& executions_;
    GpuReport& report_;
};

}  // namespace

ReplayTiming time_launches(Gpu& gpu, const ExecutionsToTime& executions, const ReportProgress& progress) {
    std::vector<std::int64_t> eager;
    std::vector<std::int64_t> one_stream;
    std::vector<std::int64_t> many_streams;
    bool eager_works = executions.eager != nullptr;
    take_rounds(most_launch_rounds, progress, [&] {
        if (eager_works) {
            executions.rewind();
            const std::optional<std::int64_t> call = executions.eager();
            eager_works = call.has_value();
            eager.push_back(call.value_or(0));
        }
        one_stream.push_back(time_launch(gpu, executions.one_stream, executions.start));
        if (executions.many_streams != nullptr) {
            many_streams.push_back(time_launch(gpu, *executions.many_streams, executions.start));
        }
    });
    ReplayTiming timing{.eager = eager_works ? spread_of(eager) : Spread(),
                        .threaded = {spread_of(many_streams)}};
    timing.set_spread(spread_of(one_stream));
    return timing;
}

void profile_launches(Gpu& gpu, const ExecutionsToTime& executions, RecordingSession& session,
                      GpuReport& report, ReplayTiming& timing, const ReportProgress& progress) {
    progress("Timing kernels", 1);
    // Its later releases trace without subscribing, so CUPTI would not object, and each would lose the
    // other's records.
    if (torch::profiler::impl::profilerEnabled()) {
        report.untimed_because = "torch.profiler is running, and holds CUPTI";
        return;
    }
    try {
        Profiling profiling(gpu, executions, report);
        const std::vector<GpuEvent> events = profiling.profile(executions.one_stream, Execution::one_stream);
        // With holes in them, the ops' times would mislead the schedule.
        if (const GpuTrace& trace = report.traces.back();
            trace.dropped == 0 && trace.unmatched == 0 &&
            std::ranges::any_of(events, [](const GpuEvent& event) { return event.op != no_id; })) {
            timing.ops = op_intervals(events, executions.one_stream.run().ops.size());
        }
        if (executions.many_streams != nullptr) {
            profiling.profile(*executions.many_streams, Execution::many_streams);
        }
        if (timing.eager.runs > 0) {
            profiling.profile_eager(session);
        }
    } catch (const GpuError& error) {
        report.untimed_because = error.what();
    }
}

}  // namespace graphstep
