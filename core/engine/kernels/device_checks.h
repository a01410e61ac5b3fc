#pragma once

#include <span>

#include "core/engine/kernels/kernel_schema.h"

// What a CUDA kernel's host code does before it launches anything.
namespace graphstep {

struct OperandDevices {
    /// The index of the one that the op runs on.
    int device = 0;
    bool has_host_tensors = false;
    /// A device tensor that is elsewhere than the first, or null.
    const c10::TensorImpl* on_other_device = nullptr;
};

OperandDevices find_devices(std::span<const c10::IValue> arguments);
/// Throws for operands on two devices or of a type that only the CPU takes, and waits for the device wherever
/// the op table says that CUDA does.
void check_and_wait(const KernelSchema& schema, std::span<const c10::IValue> arguments,
                    const OperandDevices& devices);

}  // namespace graphstep
