#pragma once

#include "core/engine/replay/replayer.h"
#include "core/trace/capture.h"

namespace graphstep {

/// Replays from `start` several times, for about a second, doing nothing but reading the clock.
ReplayTiming time_replay(const Replayer& start);

}  // namespace graphstep
