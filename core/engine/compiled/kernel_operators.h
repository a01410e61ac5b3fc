#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <atomic>
#include <span>

#include "core/log/event.h"

// Each compiled kernel becomes an operator of PyTorch's dispatcher, whose schema says what it writes. So its
// launches are logged, recorded and replayed as any op is.
namespace graphstep {

using KernelArguments = std::span<const c10::IValue>;
using KernelLauncher = std::function<void(KernelArguments)>;

/// Whether the user has allowed kernels to run that are known only from a file.
inline std::atomic<bool> runs_kernels_from_files = false;

/// For a kernel that this process has compiled. Without a `launcher`, it runs in the Triton interpreter.
c10::OperatorHandle define_own_kernel(const Operator& called, KernelLauncher launcher);
/// Runs no code. An equal kernel gives the same operator. Throws `InputError` for a malformed one.
c10::OperatorHandle define_kernel(const Operator& called);

/// See `TritonKernel::narrow_to_reach`. It leaves any other operator's launch as it is.
void narrow_to_reach(const c10::OperatorHandle& handle, KernelArguments arguments, OpLaunch& launch);

/// Computes the kernel's results with PyTorch's own ops, and returns a function that stores them. That is
/// null if the kernel has no such form.
std::function<void()> compute_eagerly(const Operator& called, KernelArguments arguments);

/// The Python texts of a `CompiledKernel` are run through these.
struct KernelScripts {
    std::function<void(const CompiledKernel&, KernelArguments)> launch;
    std::function<std::function<void()>(const CompiledKernel&, KernelArguments)> compute_eagerly;
};
KernelScripts& kernel_scripts();

}  // namespace graphstep
