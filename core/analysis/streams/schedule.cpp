#include "core/analysis/streams/schedule.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace graphstep {
namespace {

using Durations = std::span<const std::int64_t>;

/// A move to another stream must gain at least this, which keeps chains of small tasks together.
constexpr std::int64_t worth_a_wait_ns = 5000;

int stream_count(std::span<const int> stream_of) {
    return stream_of.empty() ? 0 : std::ranges::max(stream_of) + 1;
}

std::int64_t ready_time(const IdList& needs, Durations starts, Durations durations) {
    std::int64_t ready = 0;
    for (const TaskId need : needs) {
        ready = std::max(ready, starts[need] + durations[need]);
    }
    return ready;
}

/// Gives each task in turn the stream on which it starts soonest. Another task takes the critical path's
/// stream only if that gains `share` of its own length, since it may hold the path up by as much.
std::vector<int> place_greedily(const Edges& needs, Durations durations, const std::vector<bool>& critical,
                                int cap, double share) {
    std::vector<int> stream_of(needs.size());
    std::vector<std::int64_t> starts(needs.size());
    std::vector<std::int64_t> free_at(1);
    for (TaskId task = 0; task < std::ssize(needs); ++task) {
        const std::int64_t ready = ready_time(needs[task], starts, durations);
        const int follows = needs[task].empty() ? -1 : stream_of[needs[task].back()];
        const auto cost = [&](int stream) {
            return static_cast<double>(
                       std::max(ready, stream < std::ssize(free_at) ? free_at[stream] : 0) +
                       (stream == follows ? 0 : std::min(worth_a_wait_ns, durations[task] / 4))) +
                   (stream == 0 ? share * static_cast<double>(durations[task]) : 0);
        };
        int best = 0;
        for (int stream = 1;
             !critical[task] && stream < std::min<int>(cap, static_cast<int>(free_at.size()) + 1); ++stream) {
            best = cost(stream) < cost(best) ? stream : best;
        }
        free_at.resize(std::max<std::size_t>(free_at.size(), best + 1));
        stream_of[task] = best;
        starts[task] = std::max(ready, free_at[best]);
        free_at[best] = starts[task] + durations[task];
    }
    return stream_of;
}

/// By tasks and not by time, so that the numbers are the same in every capture of a model.
void number_longest_first(Schedule& schedule) {
    std::vector<int> tasks(schedule.streams);
    for (const int stream : schedule.stream_of) {
        ++tasks[stream];
    }
    std::vector<int> order(schedule.streams);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int stream) { return tasks[stream]; });
    std::vector<int> number(schedule.streams);
    for (int place = 0; place < schedule.streams; ++place) {
        number[order[place]] = place;
    }
    std::ranges::transform(schedule.stream_of, schedule.stream_of.begin(),
                           [&](int stream) { return number[stream]; });
}

}  // namespace

std::int64_t Schedule::wait_count() const {
    return std::transform_reduce(waits.begin(), waits.end(), std::int64_t{0}, std::plus(),
                                 [](const auto& own) { return std::ssize(own); });
}

Assignment assign_streams(const Edges& needs) {
    const Edges successors = reversed(needs);
    const Matching chains = match_edges(successors);
    const Matching streams = join_paths(successors, chains);
    Assignment assignment{{.waits = needs}, chains.paths(), width_of(successors, streams)};
    Schedule& schedule = assignment.schedule;
    for (TaskId task = 0; task < std::ssize(needs); ++task) {
        const TaskId previous = streams.previous[task];
        schedule.stream_of.push_back(previous < 0 ? schedule.streams++ : schedule.stream_of[previous]);
        schedule.waits[task].erase_if([&](TaskId need) { return need == previous; });
    }
    number_longest_first(schedule);
    return assignment;
}

CriticalPath find_critical_path(const Edges& needs, Durations durations_ns) {
    const auto count = static_cast<TaskId>(needs.size());
    CriticalPath path{.slack_ns = std::vector<std::int64_t>(count)};
    std::vector<std::int64_t> earliest(count);
    for (TaskId task = 0; task < count; ++task) {
        earliest[task] = ready_time(needs[task], earliest, durations_ns);
        path.total_work_ns += durations_ns[task];
        path.length_ns = std::max(path.length_ns, earliest[task] + durations_ns[task]);
    }
    const auto end_of = [&](TaskId task) { return earliest[task] + durations_ns[task]; };
    std::vector<std::int64_t> latest_end(count, path.length_ns);
    for (TaskId task = count - 1; task >= 0; --task) {
        path.slack_ns[task] = latest_end[task] - end_of(task);
        for (const TaskId need : needs[task]) {
            latest_end[need] = std::min(latest_end[need], latest_end[task] - durations_ns[task]);
        }
        if (path.tasks.empty() ? end_of(task) == path.length_ns
                               : end_of(task) == earliest[path.tasks.back()] &&
                                     std::ranges::binary_search(needs[path.tasks.back()], task)) {
            path.tasks.push_back(task);
        }
    }
    std::ranges::reverse(path.tasks);
    return path;
}

std::vector<int> place_on_streams(const Edges& needs, Durations durations_ns, const CriticalPath& critical,
                                  int cap) {
    std::vector<bool> on_path(needs.size());
    for (const TaskId task : critical.tasks) {
        on_path[task] = true;
    }
    // The best placement is NP-hard to find, and no one weight suits every graph.
    std::vector<std::vector<int>> candidates;
    for (const double share : {1.0, 0.3, 4.0}) {
        candidates.push_back(place_greedily(needs, durations_ns, on_path, cap, share));
    }
    return *std::ranges::min_element(candidates, {}, [&](const std::vector<int>& streams) {
        return simulated_length(needs, durations_ns, streams);
    });
}

Schedule with_waits(const Edges& needs, std::vector<int> stream_of) {
    Schedule schedule{stream_count(stream_of), std::move(stream_of), needs};
    std::vector<TaskId> last(schedule.streams, -1);
    for (TaskId task = 0; task < std::ssize(needs); ++task) {
        IdList& own = schedule.waits[task];
        const TaskId previous = std::exchange(last[schedule.stream_of[task]], task);
        if (const auto place = std::ranges::lower_bound(own, previous);
            previous >= 0 && (place == own.end() || *place != previous)) {
            own.insert(place, previous);
        }
    }
    schedule.waits = transitive_reduction(schedule.waits);
    for (TaskId task = 0; task < std::ssize(needs); ++task) {
        schedule.waits[task].erase_if(
            [&](TaskId other) { return schedule.stream_of[other] == schedule.stream_of[task]; });
    }
    return schedule;
}

Schedule with_collectives_apart(const Edges& needs, std::vector<int> stream_of,
                                const std::vector<bool>& is_collective) {
    // A stream that held nothing else goes.
    std::map<int, int> numbers;
    for (std::size_t task = 0; task < stream_of.size(); ++task) {
        if (!is_collective[task]) {
            numbers.try_emplace(stream_of[task]);
        }
    }
    int next = 0;
    for (auto& [old, number] : numbers) {
        number = next++;
    }
    for (std::size_t task = 0; task < stream_of.size(); ++task) {
        stream_of[task] = is_collective[task] ? next : numbers.at(stream_of[task]);
    }
    Schedule schedule = with_waits(needs, std::move(stream_of));
    schedule.collective_stream = next;
    return schedule;
}

std::vector<std::int64_t> simulate(const Edges& needs, Durations durations_ns,
                                   std::span<const int> stream_of) {
    std::vector<std::int64_t> starts(needs.size());
    std::vector<std::int64_t> free_at(stream_count(stream_of));
    for (TaskId task = 0; task < std::ssize(needs); ++task) {
        starts[task] = std::max(ready_time(needs[task], starts, durations_ns), free_at[stream_of[task]]);
        free_at[stream_of[task]] = starts[task] + durations_ns[task];
    }
    return starts;
}

std::int64_t simulated_length(const Edges& needs, Durations durations_ns, std::span<const int> stream_of) {
    const std::vector<std::int64_t> starts = simulate(needs, durations_ns, stream_of);
    return std::transform_reduce(
        starts.begin(), starts.end(), durations_ns.begin(), std::int64_t{0},
        [](std::int64_t left, std::int64_t right) { return std::max(left, right); }, std::plus());
}

}  // namespace graphstep
