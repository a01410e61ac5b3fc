#pragma once

#include "core/engine/replay/replayer.h"

namespace graphstep {

/// Replays a run and returns the ops in which a NaN or an infinity is born.
std::vector<NonFiniteSource> scan_for_non_finite(Replayer replayer);

/// Cheap enough for each op as it is recorded. Unless it is true for one, the scan would find nothing.
bool may_make_non_finite(const Op& op, std::span<const c10::IValue> results);

}  // namespace graphstep
