#pragma once

#include "core/engine/values/memory.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// Folds each batch norm that uses running statistics into the convolution before it, or into several joined
/// along the channels, if nothing else uses their results. The new weights are added to `state`. Returns how
/// many were folded.
int fold_batch_norms(const Symbols& symbols, Run& run, RunState& state);

}  // namespace graphstep
