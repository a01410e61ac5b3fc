#pragma once

#include <driver_types.h>

#include "core/gpu/gpu.h"

namespace graphstep {

/// Captures through LibTorch, which routes allocations to the graph's pool and sets the generators up.
std::unique_ptr<CudaGraph> new_torch_graph();
/// For a graph from `new_torch_graph`.
cudaGraphExec_t executable_of(CudaGraph& graph);

}  // namespace graphstep
