#pragma once

#include "core/engine/kernels/host_call.h"

// A capture allocates an op's results without running it, so it must learn their layouts in another way.
namespace graphstep {

/// Tensors on the meta device, in the form of the op's results, followed by its arguments as it leaves those
/// that it writes. Other arguments are None.
using Layouts = torch::jit::Stack;

/// Stands for the operator and all that its results' layouts may depend on.
std::uint64_t signature_of(const KernelSchema& schema, std::span<const c10::IValue> arguments);
/// Of a call that has run, so that a capture of the same call gets the very same strides.
void remember_layouts(std::uint64_t signature, const KernelSchema& schema, const HostCall& call,
                      const torch::jit::Stack& results);
/// What was remembered, or else what the Meta kernel says. If there is none, the CPU's runs on copies.
Layouts predict_layouts(const KernelSchema& schema, std::span<const c10::IValue> arguments);

[[noreturn]] void refuse_opaque_capture(const KernelSchema& schema);

}  // namespace graphstep
