#pragma once

#include "core/engine/kernels/kernel_schema.h"

namespace graphstep {

/// Runs an op on CUDA tensors with the CPU's kernel, or under a capture makes a node that will.
void run_cpu_kernel(const KernelSchema& schema, torch::jit::Stack& stack);

}  // namespace graphstep
