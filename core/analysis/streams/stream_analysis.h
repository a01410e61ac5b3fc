#pragma once

#include <optional>
#include <string>

#include "core/analysis/streams/schedule.h"
#include "core/analysis/streams/task_graph.h"
#include "core/trace/capture.h"

namespace graphstep {

/// How a capture's main run spreads over streams, and what that could gain.
struct StreamAnalysis {
    /// A `cap` of 0 is none. It takes effect only if the assignment has more streams than that.
    StreamAnalysis(const Capture& capture, int cap);

    /// The schedule with another cap on the number of streams.
    Schedule schedule_for(int most_streams) const;
    /// The simulated speed-up over one stream.
    double predicted_speedup(std::span<const int> stream_of) const;
    /// The speed-up with no limit on streams.
    double best_speedup() const;
    bool capped() const { return schedule_cap > 0; }

    struct Forecast {
        int streams = 0;
        double speedup = 1;
        bool operator==(const Forecast&) const = default;
    };
    /// For 1, 2, 4, ... streams, and last for the whole assignment.
    std::vector<Forecast> forecasts() const;

    TaskGraph graph;
    Edges reduced;
    /// By task. From the one-stream replay if that was timed, else from the recorded call.
    std::vector<std::int64_t> durations_ns;
    bool from_replay = false;
    CriticalPath critical;
    Assignment assignment;
    /// 0 unless the cap took effect.
    int schedule_cap = 0;
    Schedule schedule;
};

/// What was measured, beside what the simulation gives for the same streams.
struct StreamMeasurement {
    int streams = 0;
    double measured_speedup = 1;
    double predicted_speedup = 1;
    bool operator==(const StreamMeasurement&) const = default;
};
std::optional<StreamMeasurement> stream_measurement(const Capture& capture, const StreamAnalysis& analysis);
/// Eager less the one-stream replay; it may be negative.
std::optional<std::int64_t> launch_overhead_saved_ns(const Capture& capture);

/// Which tasks the given ones lead to along `edges`, themselves included.
std::vector<bool> reachable_from(const Edges& edges, TaskId first, TaskId end);

}  // namespace graphstep
