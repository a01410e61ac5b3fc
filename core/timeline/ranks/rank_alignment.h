#pragma once

#include "core/timeline/ranks/collective_calls.h"

namespace graphstep {

/// Here and below, a member is a place in the list of ranks that are open.
struct Arrival {
    int member = 0;
    /// In the job's time.
    Interval time;
};

/// A collective that was found in two or more ranks.
struct MatchedCollective {
    /// That of one of them.
    CollectiveCall call;
    /// In the order of the members.
    std::vector<Arrival> arrivals;

    /// From the first arrival to the last end.
    Interval time() const;
    /// Null if that member has no part in it.
    const Arrival* arrival_of(int member) const;
};

struct RankClock {
    /// Where its time 0 lies in the job's.
    std::int64_t start_ns = 0;
    /// The first of the members that it is aligned with, directly or not. `no_id` if there are none.
    int aligned_with = no_id;
    /// How far apart the ends of its collectives still are, as a median.
    std::int64_t spread_ns = 0;
    /// How far its machine's clock is ahead of that of `aligned_with`, if both have one.
    std::optional<std::int64_t> ahead_ns;
};

struct RankAlignment {
    /// By member.
    std::vector<RankClock> clocks;
    /// In the order of their ends.
    std::vector<MatchedCollective> collectives;
};

RankAlignment align_ranks(const std::vector<RankCalls>& members);

}  // namespace graphstep
