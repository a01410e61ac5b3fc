#pragma once

#include <optional>

#include "core/analysis/memory_profile.h"
#include "core/analysis/streams/stream_analysis.h"

// The figures that `check` and `info` print about a capture's main run. A capture file stores them, so that
// printing them takes no longer for a million ops than for ten.
namespace graphstep {

struct LongTask {
    /// As `op_text` gives it.
    std::string op;
    std::int64_t duration_ns = 0;
    std::int64_t slack_ns = 0;
    int stream = 0;
    bool operator==(const LongTask&) const = default;
};

/// Of a `StreamAnalysis`.
struct ScheduleStatistics {
    int tasks = 0;
    int chains = 0;
    int concurrency = 0;
    int streams = 0;
    /// Before any cap.
    int most_streams = 0;
    std::int64_t waits = 0;
    int collective_stream = no_id;
    std::int64_t collectives = 0;
    bool is_timed_in_replay = false;
    std::int64_t total_work_ns = 0;
    std::int64_t critical_path_ns = 0;
    int critical_tasks = 0;
    double best_speedup = 1;
    std::vector<StreamAnalysis::Forecast> forecasts;
    std::optional<StreamMeasurement> measured;
    std::vector<LongTask> longest_tasks;
    /// 0 unless a cap took effect.
    int cap = 0;
    bool operator==(const ScheduleStatistics&) const = default;
};

struct LiveStorage {
    /// As `storage_text` gives it.
    std::string name;
    std::int64_t bytes = 0;
    StorageOrigin origin = StorageOrigin::created;
    bool operator==(const LiveStorage&) const = default;
};

/// Of a `MemoryProfile`.
struct MemoryStatistics {
    std::int64_t peak_bytes = 0;
    std::int64_t resident_bytes = 0;
    OpId peak_op = no_id;
    /// As `op_text` gives it.
    std::string peak_op_text;
    std::vector<LiveStorage> largest_at_peak;
    bool operator==(const MemoryStatistics&) const = default;
};

struct OperatorTotal {
    std::string name;
    std::int64_t calls = 0;
    std::int64_t duration_ns = 0;
    bool operator==(const OperatorTotal&) const = default;
};

struct PortShape {
    Port port;
    Tensor tensor;
    bool operator==(const PortShape&) const = default;
};

struct Statistics {
    std::int64_t backward_ops = 0;
    std::int64_t state_bytes = 0;
    std::vector<PortShape> inputs;
    std::vector<PortShape> outputs;
    /// Slowest first.
    std::vector<OperatorTotal> operators;
    ScheduleStatistics schedule;
    MemoryStatistics memory;

    // Only JSON reports print these, and only they read them from a file.
    /// By op; -1 for an op that is no task.
    ChunkedVector<std::int64_t> slack_ns;
    ChunkedVector<std::int64_t> live_bytes;
    /// Largest first.
    ChunkedVector<LiveStorage> alive_at_peak;
    bool operator==(const Statistics&) const = default;
};

/// How many rows a list in a text report has.
inline constexpr std::size_t listed_rows = 8;

ScheduleStatistics schedule_statistics(const Capture& capture, const StreamAnalysis& analysis);
MemoryStatistics memory_statistics(const Capture& capture, const MemoryProfile& memory);
/// A `stream_cap` of 0 is none.
Statistics capture_statistics(const Capture& capture, int stream_cap);

}  // namespace graphstep
