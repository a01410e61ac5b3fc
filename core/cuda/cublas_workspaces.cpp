#include "core/cuda/cublas_workspaces.h"

#include <c10/core/Allocator.h>
#include <torch/version.h>

#include <map>
#include <mutex>
#include <shared_mutex>

// Declared here, since PyTorch's CUDAContextLight.h would need the headers of cuBLAS, cuSPARSE and cuSOLVER.
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR == 11

namespace at::cuda {
struct WorkspaceMapWithMutex {
    /// By handle and stream.
    std::map<std::tuple<void*, void*>, c10::DataPtr> map;
    std::shared_mutex mutex;
};
C10_IMPORT WorkspaceMapWithMutex& cublas_handle_stream_to_workspace();
C10_IMPORT WorkspaceMapWithMutex& cublaslt_handle_stream_to_workspace();
}  // namespace at::cuda

void graphstep::free_cublas_workspaces(cudaStream_t stream) {
    for (at::cuda::WorkspaceMapWithMutex* workspaces :
         {&at::cuda::cublas_handle_stream_to_workspace(), &at::cuda::cublaslt_handle_stream_to_workspace()}) {
        const std::scoped_lock lock(workspaces->mutex);
        std::erase_if(workspaces->map, [&](const auto& entry) { return std::get<1>(entry.first) == stream; });
    }
}

#else

namespace at::cuda {
// NOLINTNEXTLINE(readability-identifier-naming): the name is PyTorch's
C10_IMPORT void clearCublasWorkspacesForStream(cudaStream_t stream);
}  // namespace at::cuda

void graphstep::free_cublas_workspaces(cudaStream_t stream) {
    at::cuda::clearCublasWorkspacesForStream(stream);
}

#endif
