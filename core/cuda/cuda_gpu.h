#pragma once

#include "core/gpu/gpu.h"

namespace graphstep {

/// Throws `GpuError` with the reason if there is no GPU that graphstep can use.
Gpu& open_cuda_gpu();

}  // namespace graphstep
