#pragma once

#include <optional>
#include <span>

#include "core/trace/rank_log.h"

namespace graphstep {

/// A place in the collectives of one group, or in the messages from one rank to another, where ranks part.
struct Disagreement {
    struct Side {
        const RankLog* log;
        /// Null if the rank has not come this far.
        const CollectiveSite* site;
        /// Into its `calls`.
        std::int64_t call;
    };
    /// How many they agreed on before.
    std::int64_t position = 0;
    std::vector<Side> sides;
    /// False if those that came agree, and others are only missing.
    bool conflicts = false;
    /// The first earlier place to which they came from different lines, which may be where one skipped a
    /// call.
    std::vector<Side> ran_uncaptured;
};

/// The first of each group and of each pair of ranks: conflicts before the others, and each sort by how
/// early. Ranks whose logs are not given are left out.
std::vector<Disagreement> find_disagreements(std::span<const RankLog> logs);

}  // namespace graphstep
