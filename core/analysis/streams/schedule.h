#pragma once

#include <span>

#include "core/analysis/streams/dag.h"

// docs/streams.md explains the algorithms.
namespace graphstep {

/// The tasks of one stream run in the order of their numbers, so no schedule can deadlock.
struct Schedule {
    int streams = 0;
    /// By task.
    std::vector<int> stream_of;
    /// By task, those on other streams that it waits for.
    Edges waits;
    /// The stream that has the collectives and nothing else, or -1.
    int collective_stream = -1;

    std::int64_t wait_count() const;
};

/// Nimble's assignment: independent tasks never share a stream, and no such assignment has fewer waits.
struct Assignment {
    Schedule schedule;
    /// How many chains of tasks there are, before those are merged onto streams.
    int chains = 0;
    /// The degree of logical concurrency: the most tasks of which none depends on another.
    int concurrency = 0;
};

/// `needs` is transitively reduced, here and below.
Assignment assign_streams(const Edges& needs);

/// The longest chain of dependencies, by time.
struct CriticalPath {
    std::int64_t total_work_ns = 0;
    std::int64_t length_ns = 0;
    std::vector<TaskId> tasks;
    /// By task: how much later it could start without lengthening the whole.
    std::vector<std::int64_t> slack_ns;
};

CriticalPath find_critical_path(const Edges& needs, std::span<const std::int64_t> durations_ns);

/// A stream for each task, among at most `cap`. The critical path is all on stream 0.
std::vector<int> place_on_streams(const Edges& needs, std::span<const std::int64_t> durations_ns,
                                  const CriticalPath& critical, int cap);
/// Adds the fewest waits that make those streams safe.
Schedule with_waits(const Edges& needs, std::vector<int> stream_of);
/// The same, after moving the marked tasks to a last stream of their own.
Schedule with_collectives_apart(const Edges& needs, std::vector<int> stream_of,
                                const std::vector<bool>& is_collective);

/// By task, when it would start if each stream had a processor to itself and waiting cost nothing.
std::vector<std::int64_t> simulate(const Edges& needs, std::span<const std::int64_t> durations_ns,
                                   std::span<const int> stream_of);
std::int64_t simulated_length(const Edges& needs, std::span<const std::int64_t> durations_ns,
                              std::span<const int> stream_of);

}  // namespace graphstep
