#pragma once

#include "core/engine/replay/replayer.h"
#include "core/engine/values/non_finite.h"

namespace graphstep {

/// Replays a run and returns the ops that make a NaN or an infinity out of finite operands.
std::vector<NonFiniteSource> scan_for_non_finite(Replayer replayer);

/// Memory from before a run that holds a NaN or an infinity, and the first op to read one there.
struct NonFiniteInput {
    StorageId storage = no_id;
    OpId op = no_id;
    NonFiniteCounts counts;
};

/// What a tensor holds at the end of a run, and what its storage's NaNs and infinities descend from.
struct NonFiniteTrace {
    NonFiniteCounts counts;
    std::vector<NonFiniteSource> sources;
    std::vector<NonFiniteInput> inputs;
};

/// Replays a run, and returns a trace for each port. Throws `ReplayError`.
std::vector<NonFiniteTrace> trace_non_finite(Replayer replayer, const std::vector<Port>& ports);

/// A quick test for each op as it is recorded. If it is false for all ops, `scan_for_non_finite` would find
/// nothing.
bool may_make_non_finite(const Op& op, std::span<const c10::IValue> results);

}  // namespace graphstep
