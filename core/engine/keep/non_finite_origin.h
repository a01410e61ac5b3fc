#pragma once

#include "core/engine/keep/start_copies.h"

namespace graphstep {

/// Runs a graph's latest replay again, op by op and on the current stream, to find what put a NaN or an
/// infinity into `ports`. Fills in `found`, and returns false if it is harmless: it comes from a constant, is
/// an infinity that was passed in, or was in that memory before. Throws if the ops cannot be run.
bool find_non_finite_origin(const CapturedGraph& graph, const StartCopies& start,
                            const std::vector<Port>& ports, NonFiniteResult& found);

}  // namespace graphstep
