#pragma once

#include "core/trace/json.h"

// How much of each compiled function ran in CUDA graphs, and why not the rest. The JSON fields are a public
// interface.
namespace graphstep {

struct LaunchCount {
    /// Kernels, library calls and eager ops on a GPU. A replay counts as those that it has captured.
    std::int64_t launches = 0;
    std::int64_t in_graphs = 0;
    bool operator==(const LaunchCount&) const = default;
};

struct CoverageReason {
    /// "graph-break"
    std::string kind;
    std::string message;
    std::string file;
    int line = 0;
    std::int64_t count = 0;
    bool operator==(const CoverageReason&) const = default;
};

/// A recording of cudagraph trees.
struct CoveredGraph {
    /// Its number in the process's log, and that of the graph that runs before it in a step, or `no_id`.
    int graph = no_id;
    int parent = no_id;
    std::string name;
    /// The name of its capture, or empty.
    std::string file;
    std::int64_t launches = 0;
    std::int64_t replays = 0;
    bool operator==(const CoveredGraph&) const = default;
};

struct FunctionCoverage {
    std::string name;
    std::string file;
    int line = 0;
    bool wants_graphs = false;
    std::int64_t calls = 0;
    /// Backward passes included.
    LaunchCount total;
    LaunchCount last_call;
    /// Those of `total` that ran before a recording, as they must.
    std::int64_t warm_up_launches = 0;
    /// Copies of inputs into a graph's memory, which are not in `total`.
    std::int64_t input_copies = 0;
    std::vector<CoverageReason> reasons;
    std::vector<CoveredGraph> graphs;
    bool operator==(const FunctionCoverage&) const = default;
};

GRAPHSTEP_DECLARE_JSON(LaunchCount);
GRAPHSTEP_DECLARE_JSON(CoverageReason);
GRAPHSTEP_DECLARE_JSON(CoveredGraph);
GRAPHSTEP_DECLARE_JSON(FunctionCoverage);

}  // namespace graphstep
