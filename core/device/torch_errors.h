#pragma once

#include <c10/util/Exception.h>

#include "core/gpu/gpu.h"

namespace graphstep {

[[noreturn]] inline void throw_as_torch(const GpuError& error) {
    throw c10::AcceleratorError({__func__, __FILE__, __LINE__}, error.code,
                                std::string("CUDA error: ") + error.what());
}

/// Turns a `GpuError` into the exception that PyTorch would throw.
template <typename Action>
auto with_torch_errors(const Action& action) {
    try {
        return action();
    } catch (const GpuError& error) {
        throw_as_torch(error);
    }
}

}  // namespace graphstep
