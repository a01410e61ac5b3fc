#pragma once

#include "core/device/driver/driver.h"
#include "core/gpu/virtual_limits.h"

namespace at {
struct Generator;
class Tensor;
}  // namespace at

namespace graphstep {

/// The name of the Python capsule in which `graphstep._virtual.adapter()` returns a `VirtualGpu*`.
inline constexpr const char* virtual_gpu_capsule = "graphstep.VirtualGpu";

struct PhiloxState {
    std::uint64_t seed = 0;
    std::uint64_t offset = 0;
};

/// What the virtual GPU's kernels need of the PyTorch above them. A CUDA build and a CPU build each have one.
class VirtualGpu {
public:
    explicit VirtualGpu(device::Driver& shared) : driver(shared) {}
    virtual ~VirtualGpu() = default;

    /// Whether PyTorch has CUDA kernels of its own, which ours displace.
    virtual bool is_cuda_build() const = 0;
    /// This thread's.
    virtual device::Stream& current_stream(int device) = 0;
    /// Advances the generator by one kernel's draw. The function gives that kernel its seed and offset, each
    /// time that it runs.
    virtual std::function<PhiloxState()> draw(const at::Generator& generator) = 0;
    /// As `CUDAGeneratorImpl`'s: whether the generator has been seeded or set since this was last asked.
    virtual bool reset_rnn_state(const at::Generator& generator) = 0;
    /// Warns or throws, if `torch.cuda.set_sync_debug_mode` says so.
    virtual void before_hidden_sync() = 0;
    /// Keeps pinned memory from being handed out again before the current stream is done with it.
    virtual void record_pinned_use(const at::Tensor& pinned, int device) = 0;
    /// Throws if a launch of this thread's could not run, and its caller has not looked at the error.
    virtual void require_no_skipped_kernel() = 0;

    device::Driver& driver;
};

}  // namespace graphstep
