#pragma once

#include "core/engine/values/memory.h"
#include "core/trace/symbols.h"

// A forged file can have a valid checksum. `view_of` checks that recorded tensors lie inside their memory.
// These functions do the same for the views that an op makes, since some of PyTorch's kernels trust their
// sizes and strides.
namespace graphstep {

/// Whether the operator makes a view from explicit sizes and strides, as `as_strided` does.
bool takes_view_by_numbers(const Operator& called);
/// For an op of such an operator. Throws `InputError` unless the view lies inside the memory.
void require_view_in_bounds(const Symbols& symbols, const Run& run, OpId id, const RunState& state);
/// Throws `InputError` if the op leaves a result outside the memory that is recorded for it.
void require_results_in_bounds(const Symbols& symbols, const Run& run, OpId id);

}  // namespace graphstep
