// The handles of cuBLAS and cuSPARSE. Those libraries have their own copies of the runtime, and do not start.

#include <array>

#include "core/device/runtime/calls.h"

namespace {

constexpr int success = 0;
constexpr int not_initialized = 1;

}  // namespace

/// Programs ask for a handle to have it made before a capture. cuBLAS refuses to compute with this one.
CUDA_ENTRY int cublasCreate_v2(void** handle) {
    static std::array<std::max_align_t, 4096> zeros{};
    *handle = zeros.data();
    return success;
}
CUDA_ENTRY int cublasDestroy_v2(void* /*handle*/) {
    return success;
}
CUDA_ENTRY int cublasSetStream_v2(void* /*handle*/, cudaStream_t /*stream*/) {
    return success;
}
CUDA_ENTRY int cublasSetWorkspace_v2(void* /*handle*/, void* /*workspace*/, std::size_t /*size*/) {
    return success;
}
CUDA_ENTRY int cublasSetMathMode(void* /*handle*/, int /*mode*/) {
    return success;
}

/// The library's own would print a complaint at each sparse op, before the CPU's kernel takes over.
CUDA_ENTRY int cusparseCreate(void** /*handle*/) {
    return not_initialized;
}
