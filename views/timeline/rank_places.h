#pragma once

#include "views/timeline/timeline_state.h"

// Going to what a row of a job's tables stands for.
namespace graphstep {

/// Selects the part of the rank that came last.
void go_to_collective(TimelineState& state, int collective);
/// The collective that the rank held up longest or, if none, the longest that it was in.
void go_to_rank(TimelineState& state, int member);

}  // namespace graphstep
