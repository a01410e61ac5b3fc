#pragma once

#include "core/gpu/gpu.h"
#include "core/trace/capture.h"

// PyTorch's process-wide settings that change what kernels compute.
namespace graphstep {

void note_settings(Environment& environment);
void note_gpu(Environment& environment, Gpu& gpu);
void apply_settings(const Environment& environment);

}  // namespace graphstep
