#pragma once

#include <c10/core/Device.h>

#include <functional>

#include "core/gpu/gpu.h"
#include "core/trace/capture.h"

// The GPU of this process. There is one CUDA context, so there is one of these.
namespace graphstep {

// NOLINTBEGIN(bugprone-throwing-static-initialization): it throws only for a bad index
inline const c10::Device host_device(c10::kCPU);
/// The GPU in use. In a job, a rank's need not be device 0.
inline c10::Device gpu_device(c10::kCUDA, 0);
// NOLINTEND(bugprone-throwing-static-initialization)

inline c10::Device device_of(const Capture& capture) {
    return capture.on_gpu() ? gpu_device : host_device;
}

/// `open` is called when a GPU is first needed, and throws `InputError` with the reason if there is none.
void set_gpu_source(std::function<Gpu&()> open);
Gpu& require_gpu();
/// Why there is no real GPU, if the virtual one stands in for it; else empty.
std::string& why_gpu_is_virtual();
/// Null until `require_gpu` has succeeded.
Gpu* gpu_in_use();
/// The sticky CUDA error of the GPU in use, if there is one.
std::optional<GpuError> gpu_fault();

}  // namespace graphstep
