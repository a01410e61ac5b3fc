#pragma once

#include <cstdint>

namespace graphstep {

/// What PyTorch's trace hooks report, which `torch.cuda._sanitizer` also uses. A stream is its
/// `cudaStream_t`, and an event its `cudaEvent_t`. Each is called on the thread that makes the call, and may
/// not throw.
class GpuTraceListener {
public:
    virtual ~GpuTraceListener() = default;
    virtual void allocated(std::uintptr_t address) = 0;
    virtual void freed(std::uintptr_t address) = 0;
    virtual void event_recorded(std::uintptr_t event, std::uintptr_t stream) = 0;
    virtual void event_awaited(std::uintptr_t event, std::uintptr_t stream) = 0;
    virtual void event_deleted(std::uintptr_t event) = 0;
    virtual void event_synchronized(std::uintptr_t event) = 0;
    virtual void stream_synchronized(std::uintptr_t stream) = 0;
    virtual void device_synchronized() = 0;
};

/// PyTorch has room for one listener, so one that was there before is called in turn. Calling this again
/// takes the place back from one that has come since, and is cheap otherwise. `listener` must last for good.
void listen_to_gpu_trace(GpuTraceListener& listener);

}  // namespace graphstep
