#pragma once

#include <driver_types.h>

#include "core/gpu/gpu.h"

// Reading a CUDA graph, as `CudaGraph` describes it.
namespace graphstep {

std::size_t count_nodes(cudaGraph_t graph);
std::vector<NodeHandle> list_nodes(cudaGraph_t graph);
std::vector<NodeHandle> list_needs(cudaGraphNode_t node);
/// Leaves out what CUDA will not tell.
CudaNode describe_node(cudaGraphNode_t node);

}  // namespace graphstep
