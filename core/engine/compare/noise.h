#pragma once

#include "core/engine/replay/replayer.h"
#include "core/trace/value_comparison.h"

namespace graphstep {

/// Replays the run from `start` several times, to see how far the ops and outputs that differ in `values`
/// move from run to run. It takes more samples while the difference still looks real. Throws `ReplayError`.
void measure_noise(ValueComparison& values, const Replayer& start);

}  // namespace graphstep
