#pragma once

#include <span>

#include "core/device/virtual_gpu.h"
#include "core/engine/kernels/kernel_schema.h"

namespace graphstep {

/// An op's arguments as a kernel has them: addresses and numbers, and no hold on any device tensor.
class HostCall {
public:
    /// `is_kept` says that it will be run later, by when a host tensor may have changed.
    HostCall(const KernelSchema& schema, std::span<const c10::IValue> given, bool is_kept);

    /// Runs the CPU's kernel, and returns its results. A written tensor that the kernel resizes is resized
    /// among the `arguments` alone. Throws `GpuError` where a GPU's kernel would assert.
    torch::jit::Stack run() const;

    torch::jit::Stack arguments;
    /// Set for a random op.
    std::function<PhiloxState()> draw;

private:
    const KernelSchema& schema_;
};

}  // namespace graphstep
