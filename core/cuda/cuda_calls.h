#pragma once

#include <c10/util/Exception.h>
#include <cuda_runtime_api.h>

#include "core/gpu/gpu.h"

// Every failure leaves this layer as a `GpuError`.
namespace graphstep {

/// The error is cleared, or PyTorch would report it at its next launch.
inline bool succeeded(cudaError_t result) {
    if (result != cudaSuccess) {
        static_cast<void>(cudaGetLastError());
    }
    return result == cudaSuccess;
}

inline void require_success(cudaError_t result) {
    if (!succeeded(result)) {
        throw GpuError(result, cudaGetErrorString(result));
    }
}

template <typename Action>
auto through_torch(const Action& action) {
    try {
        return action();
    } catch (const c10::AcceleratorError& error) {
        throw GpuError(error.get_error_code(),
                       cudaGetErrorString(static_cast<cudaError_t>(error.get_error_code())));
    } catch (const c10::Error& error) {
        throw GpuError(0, error.msg());
    }
}

}  // namespace graphstep
