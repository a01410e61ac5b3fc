#pragma once

#include "core/device/virtual_gpu.h"

namespace graphstep {

/// Puts the virtual GPU's kernels in place of CUDA's, for the rest of the process's life.
void install_virtual_kernels(VirtualGpu& gpu);

}  // namespace graphstep
