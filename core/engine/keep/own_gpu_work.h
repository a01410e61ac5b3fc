#pragma once

#include <c10/core/DeviceGuard.h>

#include "core/engine/live/captured_graph.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/own_work.h"

namespace graphstep {

/// While it lives, this thread's work on a graph's device stays out of the log, and breaks no other thread's
/// capture.
class OwnGpuWork {
public:
    explicit OwnGpuWork(const CapturedGraph& graph)
        : gpu_(require_gpu()), was_relaxed_(gpu_.exchange_relaxed_mode(true)), device_(graph.device) {}
    OwnGpuWork(const OwnGpuWork&) = delete;
    OwnGpuWork& operator=(const OwnGpuWork&) = delete;
    // NOLINTNEXTLINE(bugprone-exception-escape): only a mode that does not exist is refused
    ~OwnGpuWork() { gpu_.exchange_relaxed_mode(was_relaxed_); }

private:
    Gpu& gpu_;
    bool was_relaxed_;
    Unwatched unwatched_;
    DirectDispatch direct_;
    c10::DeviceGuard device_;
};

/// Memory at that address, which something else keeps allocated.
inline Memory memory_at(void* address, std::int64_t bytes, c10::Device device) {
    return {c10::Storage(c10::Storage::use_byte_size_t(), bytes, c10::DataPtr(address, device))};
}

}  // namespace graphstep
