#pragma once

#include "core/timeline/timeline.h"
#include "core/trace/capture.h"

// docs/ranks.md explains how the ranks of a job are lined up.
namespace graphstep {

/// One rank's part in a collective. What its file does not say is empty, or `no_id`.
struct CollectiveCall {
    Interval time;
    /// "all_reduce"
    std::string kind;
    std::string group;
    /// Tells groups of one name apart.
    std::string members;
    /// Only for the kinds in which all ranks must agree on it.
    std::int64_t elements = no_id;
    /// Its place among the collectives of its group.
    std::int64_t sequence = no_id;
    /// Timed on a CPU thread, and not on a GPU.
    bool on_host = false;
};

struct RankCalls {
    int rank = 0;
    std::int64_t duration_ns = 0;
    /// The time of day at its time 0, by its own machine's clock.
    std::optional<std::int64_t> clock_ns;
    /// Without sends and receives, which need not end together.
    std::vector<CollectiveCall> calls;
    /// By their numbers, the starts of the profiler's steps.
    std::map<std::int64_t, std::int64_t> steps;
};

/// NCCL's and RCCL's kernels, and gloo's events.
RankCalls calls_in_trace(const Timeline& trace, int rank);
/// Of the main run.
RankCalls calls_in_capture(const Capture& capture, int rank);

}  // namespace graphstep
