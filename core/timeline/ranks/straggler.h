#pragma once

#include "core/timeline/ranks/rank_alignment.h"

namespace graphstep {

/// Who came last to a meeting.
struct Delay {
    int member = no_id;
    /// How long a typical other rank waited for it; 0 if that is within the error of the alignment.
    std::int64_t late_ns = 0;
    /// Less what it had itself waited for other ranks on its way there.
    std::int64_t own_ns = 0;
};

/// A stretch of the job's time in which a rank waited for another, or was waited for.
struct RankDelay {
    Interval time;
    /// The one that was late.
    int member = no_id;
};

/// Stretches that overlap count once.
struct RankLateness {
    int matched = 0;
    /// The meetings that it held up.
    int late_in = 0;
    std::int64_t late_ns = 0;
    std::int64_t longest_ns = 0;
    std::int64_t waited_ns = 0;
    /// The time in which both it and another rank were recorded.
    std::int64_t compared_ns = 0;
    /// In order, and without overlap.
    std::vector<RankDelay> delays;
};

struct Lateness {
    /// By meeting, and by member.
    std::vector<Delay> delays;
    std::vector<RankLateness> by_rank;
    /// A member, or `no_id` where the evidence is not there.
    int straggler = no_id;
    /// Names it, or says why none is named.
    std::string summary;
};

Lateness find_straggler(const std::vector<RankCalls>& members, const RankAlignment& alignment);
/// Gives a rank's finished timeline its place in the stack, and a lane of its holdups.
void add_lateness(Timeline& timeline, const std::vector<RankCalls>& members, const RankAlignment& alignment,
                  const Lateness& lateness, int member);

}  // namespace graphstep
