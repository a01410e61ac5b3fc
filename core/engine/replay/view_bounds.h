#pragma once

#include "core/engine/values/memory.h"
#include "core/trace/symbols.h"

// A file's checksum proves no good will. `view_of` holds its tensors to their memory; these do the same for
// what an op makes, since some of PyTorch's kernels take sizes and strides on trust.
namespace graphstep {

/// Whether the operator lays a view over memory by sizes and strides that are given to it as numbers.
bool takes_view_by_numbers(const Operator& called);
/// For an op of such an operator. Throws `InputError` unless the view lies inside the memory.
void require_view_in_bounds(const Symbols& symbols, const Run& run, OpId id, const RunState& state);
/// Throws `InputError` if the op leaves a result outside the memory that is recorded for it.
void require_results_in_bounds(const Symbols& symbols, const Run& run, OpId id);

}  // namespace graphstep
