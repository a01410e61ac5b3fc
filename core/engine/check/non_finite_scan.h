#pragma once

#include "core/engine/replay/replayer.h"

namespace graphstep {

/// Replays a run and returns the ops that make a NaN or an infinity out of finite operands.
std::vector<NonFiniteSource> scan_for_non_finite(Replayer replayer);

/// A quick test for each op as it is recorded. If it is false for all ops, `scan_for_non_finite` would find
/// nothing.
bool may_make_non_finite(const Op& op, std::span<const c10::IValue> results);

}  // namespace graphstep
