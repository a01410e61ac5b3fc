#include "core/analysis/streams/stream_analysis.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

namespace graphstep {
namespace {

constexpr int most_forecast_streams = 32;
/// An hour. A file may claim any time, and the sum over its tasks must not overflow.
constexpr std::int64_t longest_task_ns = 3'600'000'000'000;

/// By task; empty if there are none.
std::vector<bool> collective_tasks(const TaskGraph& graph) {
    std::vector<bool> marks;
    if (std::ranges::any_of(graph.tasks, &Task::is_collective)) {
        std::ranges::transform(graph.tasks, std::back_inserter(marks), &Task::is_collective);
    }
    return marks;
}

Assignment assignment_of(const TaskGraph& graph, const Edges& reduced) {
    Assignment assignment = assign_streams(reduced);
    if (const std::vector<bool> collectives = collective_tasks(graph); !collectives.empty()) {
        assignment.schedule = with_collectives_apart(reduced, assignment.schedule.stream_of, collectives);
    }
    return assignment;
}

/// Among at most `cap` streams, of which the last is for the collectives if there are any.
std::vector<int> capped_streams(const StreamAnalysis& analysis, int cap) {
    const std::vector<bool> collectives = cap > 1 ? collective_tasks(analysis.graph) : std::vector<bool>();
    std::vector<int> stream_of = place_on_streams(analysis.reduced, analysis.durations_ns, analysis.critical,
                                                  collectives.empty() ? cap : cap - 1);
    for (std::size_t task = 0; task < collectives.size(); ++task) {
        stream_of[task] = collectives[task] ? cap - 1 : stream_of[task];
    }
    return stream_of;
}

}  // namespace

StreamAnalysis::StreamAnalysis(const Capture& capture, int cap)
    : graph(build_task_graph(capture.symbols, capture.main())),
      reduced(transitive_reduction(graph.needs)),
      from_replay(!capture.replay_timing.ops.empty() && capture.main_run == capture.captured_run()),
      assignment(assignment_of(graph, reduced)),
      schedule_cap(cap < assignment.schedule.streams ? std::max(cap, 0) : 0) {
    for (const Task& task : graph.tasks) {
        const Interval& time =
            from_replay ? capture.replay_timing.ops[task.op] : capture.main().times[task.op];
        durations_ns.push_back(std::clamp<std::int64_t>(time.duration_ns, 1, longest_task_ns));
    }
    critical = find_critical_path(reduced, durations_ns);
    schedule = schedule_for(schedule_cap);
}

Schedule StreamAnalysis::schedule_for(int most_streams) const {
    if (most_streams <= 0 || most_streams >= assignment.schedule.streams) {
        return assignment.schedule;
    }
    std::vector<int> stream_of = capped_streams(*this, most_streams);
    return most_streams > 1 && assignment.schedule.collective_stream >= 0
               ? with_collectives_apart(reduced, std::move(stream_of), collective_tasks(graph))
               : with_waits(reduced, std::move(stream_of));
}

double StreamAnalysis::predicted_speedup(std::span<const int> stream_of) const {
    return graph.tasks.empty() ? 1
                               : static_cast<double>(critical.total_work_ns) /
                                     static_cast<double>(simulated_length(reduced, durations_ns, stream_of));
}

double StreamAnalysis::best_speedup() const {
    return graph.tasks.empty()
               ? 1
               : static_cast<double>(critical.total_work_ns) / static_cast<double>(critical.length_ns);
}

std::vector<StreamAnalysis::Forecast> StreamAnalysis::forecasts() const {
    std::vector<Forecast> rows;
    for (int streams = 1; streams < assignment.schedule.streams && streams <= most_forecast_streams;
         streams *= 2) {
        rows.push_back({streams, predicted_speedup(capped_streams(*this, streams))});
    }
    rows.push_back({assignment.schedule.streams, best_speedup()});
    return rows;
}

std::optional<StreamMeasurement> stream_measurement(const Capture& capture, const StreamAnalysis& analysis) {
    const StreamTiming& threaded = capture.replay_timing.threaded;
    if (capture.main_run != capture.captured_run() || threaded.time.runs == 0 || threaded.stream_of.empty()) {
        return std::nullopt;
    }
    return StreamMeasurement{
        std::ranges::max(threaded.stream_of) + 1,
        static_cast<double>(capture.replay_timing.duration_ns) /
            static_cast<double>(std::max<std::int64_t>(threaded.time.median_ns, 1)),
        analysis.predicted_speedup(std::vector(threaded.stream_of.begin(), threaded.stream_of.end()))};
}

std::optional<std::int64_t> launch_overhead_saved_ns(const Capture& capture) {
    const ReplayTiming& timing = capture.replay_timing;
    return timing.eager.runs > 0 && timing.replays > 0
               ? std::optional(timing.eager.median_ns - timing.duration_ns)
               : std::nullopt;
}

std::vector<bool> reachable_from(const Edges& edges, TaskId first, TaskId end) {
    std::vector<bool> reached(edges.size());
    std::vector<TaskId> open;
    for (TaskId task = first; task < end; ++task) {
        reached[task] = true;
        open.push_back(task);
    }
    while (!open.empty()) {
        const TaskId task = open.back();
        open.pop_back();
        for (const TaskId other : edges[task]) {
            if (!reached[other]) {
                reached[other] = true;
                open.push_back(other);
            }
        }
    }
    return reached;
}

}  // namespace graphstep
