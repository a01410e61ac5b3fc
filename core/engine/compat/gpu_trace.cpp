// PyTorch reports to a `PyInterpreterVTable`. Its own takes the GIL for each call, which costs microseconds
// and can deadlock with NCCL's threads. That class has dozens of other pure virtual functions, which change
// with each release, so it is not derived from here. Instead its trace functions are put into a table of
// virtual functions as the Itanium C++ ABI lays one out, which GCC and Clang follow. Nothing else is ever
// called on it.

#include "core/engine/compat/gpu_trace.h"

#include <c10/core/impl/GPUTrace.h>

#include <array>
#include <atomic>
#include <bit>

namespace graphstep {
namespace {

using c10::impl::GPUTrace;
using Hooks = c10::impl::PyInterpreterVTable;

GpuTraceListener* trace_listener = nullptr;
std::atomic<const c10::impl::PyInterpreter*> earlier_tracer = nullptr;

class TraceHooks {
public:
    TraceHooks() {
        set<&Hooks::trace_gpu_memory_allocation, &GpuTraceListener::allocated>();
        set<&Hooks::trace_gpu_memory_deallocation, &GpuTraceListener::freed>();
        set<&Hooks::trace_gpu_event_record, &GpuTraceListener::event_recorded>();
        set<&Hooks::trace_gpu_event_wait, &GpuTraceListener::event_awaited>();
        set<&Hooks::trace_gpu_event_deletion, &GpuTraceListener::event_deleted>();
        set<&Hooks::trace_gpu_event_synchronization, &GpuTraceListener::event_synchronized>();
        set<&Hooks::trace_gpu_stream_synchronization, &GpuTraceListener::stream_synchronized>();
        set<&Hooks::trace_gpu_device_synchronization, &GpuTraceListener::device_synchronized>();
        set<&Hooks::trace_gpu_event_creation, nullptr>();
        set<&Hooks::trace_gpu_stream_creation, nullptr>();
    }

    const c10::impl::PyInterpreter interpreter{reinterpret_cast<const Hooks*>(&object_)};

private:
    using Function = void (*)();

    template <auto Hook, auto Method, typename... Handles>
    static void call(const void* /*object*/, c10::DeviceType device, Handles... handles) {
        if constexpr (!std::is_null_pointer_v<decltype(Method)>) {
            if (device == c10::kCUDA) {
                (trace_listener->*Method)(handles...);
            }
        }
        if (const c10::impl::PyInterpreter* earlier = earlier_tracer) {
            ((**earlier).*Hook)(device, handles...);
        }
    }

    template <auto Hook, auto Method>
    void set() {
        [&]<typename... Handles>(void (Hooks::*hook)(c10::DeviceType, Handles...) const) {
            // A pointer to a virtual function begins with its offset in the table, which x86 adds 1 to.
            const std::size_t offset = std::bit_cast<std::array<std::size_t, 2>>(hook).front();
            functions_.at(offset / sizeof(Function)) =
                reinterpret_cast<Function>(&call<Hook, Method, Handles...>);
        }(Hook);
    }

    std::array<Function, 256> functions_{};
    /// All that an object of a class with no data holds.
    const Function* object_ = functions_.data();
};

}  // namespace

void listen_to_gpu_trace(GpuTraceListener& listener) {
    static const auto* const hooks = new TraceHooks;
    if (GPUTrace::get_trace() == &hooks->interpreter) {
        return;
    }
    trace_listener = &listener;
    if (const auto* earlier = GPUTrace::gpuTraceState.exchange(&hooks->interpreter);
        earlier != &hooks->interpreter) {
        earlier_tracer = earlier;
    }
    GPUTrace::haveState = true;
}

}  // namespace graphstep
