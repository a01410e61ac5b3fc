#pragma once

#include "tests/fake_gpu/driver/fake_driver.h"

// A stand-in for the CUDA 13 runtime and CUPTI, to be preloaded under a real CUDA PyTorch with no driver. It
// keeps the fake driver's capture rules and computes nothing: all device memory reads as zeros. That lets
// core/cuda and PyTorch's own graph, allocator and generator code run. cuBLAS and cuDNN bring their own
// runtime, and do not start.
namespace graphstep::fake {

Driver& idle_driver();
/// As CUPTI's resource callback would.
void announce_clones(const Executable& executable);

}  // namespace graphstep::fake
