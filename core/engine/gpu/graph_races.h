#pragma once

#include <map>
#include <span>

#include "core/trace/gpu_report.h"

namespace graphstep {

/// Two ops that use the same bytes, at least one to write them, with no path in the graph between them.
struct RacingOps {
    OpId earlier = no_id;
    OpId later = no_id;
    RaceKind kind;
};

/// Where the storages that the ops made on the device begin.
using StorageAddresses = std::map<StorageId, std::int64_t>;

/// `nodes` are those of the graph that took in the run's ops. It gives the first race on each storage.
std::vector<RacingOps> find_races(const Symbols& symbols, const Run& run, std::span<const CudaNode> nodes,
                                  const StorageAddresses& addresses);

}  // namespace graphstep
