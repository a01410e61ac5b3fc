#pragma once

#include <cuda_runtime_api.h>

namespace graphstep {

/// Frees the workspaces that PyTorch keeps for this stream, for cuBLAS and cuBLASLt and for every thread.
void free_cublas_workspaces(cudaStream_t stream);

}  // namespace graphstep
