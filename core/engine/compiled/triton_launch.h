#pragma once

#include <mutex>

#include "core/engine/compiled/kernel_operators.h"
#include "core/log/event.h"
#include "core/triton/interpreter.h"

namespace graphstep {

/// Runs a Triton kernel in the interpreter: on the virtual GPU as a launch, and on a real one through copies
/// of its tensors on the host. It must outlive the graphs that capture it.
class TritonKernel {
public:
    explicit TritonKernel(const Operator& called) : called_(called) {}

    /// Only with `is_own` may it use pointers that it finds in memory, as a file's would be another
    /// process's.
    void launch(KernelArguments arguments, bool is_own);
    /// Narrows a launch's reads and writes, which are its whole tensors, to the bytes that its addresses
    /// reach.
    void narrow_to_reach(KernelArguments arguments, OpLaunch& launch);

private:
    /// Throws `triton::Unsupported`.
    const triton::Interpreter& interpreter();
    /// Throws `GpuError` on the virtual GPU, and else `InputError`.
    [[noreturn]] void refuse(const triton::Unsupported& why) const;
    void run(const triton::KernelLaunch& launch) const;
    void launch_on_virtual_gpu(KernelArguments arguments, bool is_own) const;
    void run_on_host(KernelArguments arguments) const;

    const Operator& called_;
    std::mutex mutex_;
    std::optional<triton::Interpreter> interpreter_;
    /// For the numbers of the latest launch.
    std::pair<std::string, std::optional<triton::Reaches>> reaches_;
};

struct KernelAccess {
    const Operator* kernel;
    triton::BadAccess access;
};

/// The accesses out of bounds since this was last called, one for each instruction.
std::vector<KernelAccess> take_bad_accesses();

}  // namespace graphstep
