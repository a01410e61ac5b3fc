#pragma once

#include "core/engine/replay/replayer.h"

namespace graphstep {

/// Replays a run and returns the ops in which a NaN or an infinity is born.
std::vector<NonFiniteBirth> scan_for_non_finite(Replayer replayer);

}  // namespace graphstep
