#pragma once

#include "core/gpu/gpu.h"
#include "core/trace/capture.h"

// PyTorch's process-wide settings that change what kernels compute.
namespace graphstep {

void note_settings(Environment& environment);
void note_gpu(Environment& environment, Gpu& gpu);
/// The same for the GPU in use, and whether that is the virtual one.
void note_gpu(Capture& capture);
void apply_settings(const Environment& environment);

}  // namespace graphstep
