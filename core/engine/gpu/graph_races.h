#pragma once

#include <span>

#include "core/trace/gpu_report.h"

namespace graphstep {

/// Two ops that use the same bytes, at least one to write them, with no path in the graph between them.
struct RacingOps {
    OpId earlier = no_id;
    OpId later = no_id;
    RaceKind kind;
};

/// `nodes` are those of the graph that took in the run's ops. It gives the first race on each storage.
std::vector<RacingOps> find_races(const Symbols& symbols, const Run& run, std::span<const CudaNode> nodes);

}  // namespace graphstep
