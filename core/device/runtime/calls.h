#pragma once

#include <cuda_runtime_api.h>

#include <type_traits>

#include "core/device/driver/driver.h"

// A stand-in for the CUDA runtime, and for the little of the driver and of CUPTI that PyTorch and core/cuda
// use. It is loaded before PyTorch, so its functions are the ones that get called.
namespace graphstep::runtime {

using device::Driver;
using device::fail;

Driver& driver();
/// This thread's.
int& current_device();
device::Stream& stream_of(cudaStream_t stream);

cudaGraph_t handle_of(std::shared_ptr<device::Graph> graph);

/// What this thread's last `cudaErrorNotSupported` was about.
std::string& last_limit();
/// Makes it this thread's last error.
cudaError_t report(const GpuError& error);
/// Throws if this thread has not looked at the failure of a kernel that could not run.
void require_no_skipped_kernel();
/// Tells CUPTI's subscriber of the executable's nodes.
void announce_clones(const device::Executable& executable);

template <typename Action>
cudaError_t call(const Action& action) {
    try {
        if constexpr (std::is_void_v<decltype(action())>) {
            action();
            return cudaSuccess;
        } else {
            return action();
        }
    } catch (const GpuError& error) {
        return report(error);
    }
}

/// `what` completes "cannot".
inline cudaError_t unsupported(const std::string& what) {
    return report(driver().limit(what));
}

/// The object that one of CUDA's handles stands for.
template <typename Own, typename Handle>
Own& own(Handle handle) {
    if (handle == nullptr) {
        fail(cudaErrorInvalidValue);
    }
    return *reinterpret_cast<Own*>(handle);
}

template <typename Value>
cudaError_t give(Value* result, std::type_identity_t<Value> value) {
    if (result != nullptr) {
        *result = value;
    }
    return cudaSuccess;
}

}  // namespace graphstep::runtime

/// Begins a function of CUDA's, which must be seen from outside the library.
#define CUDA_ENTRY extern "C" __attribute__((visibility("default")))
