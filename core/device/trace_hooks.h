#pragma once

#include <c10/core/impl/GPUTrace.h>

#include "core/device/driver/driver.h"

// Where the virtual GPU takes the place of PyTorch's CUDA code, it calls PyTorch's trace hooks as that would.
namespace graphstep {

using TraceHooksTable = c10::impl::PyInterpreterVTable;

inline std::uintptr_t trace_handle(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address);
}

inline std::uintptr_t trace_handle(const device::Stream& stream) {
    return stream.is_legacy() ? 0 : trace_handle(&stream);
}

/// `subjects` are streams, events and addresses.
void call_trace_hook(auto hook, const auto&... subjects) {
    if (const c10::impl::PyInterpreter* tracer = c10::impl::GPUTrace::get_trace()) {
        ((**tracer).*hook)(c10::kCUDA, trace_handle(subjects)...);
    }
}

}  // namespace graphstep
