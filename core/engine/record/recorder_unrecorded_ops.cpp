// The ops inside a custom op's kernel or at a debugger's prompt are no part of the run, but may need the
// host.

#include "core/engine/record/recorder.h"
#include "core/engine/record/sketched_call.h"

namespace graphstep {

bool Recorder::needs_host(const OperatorInfo& info, std::span<const c10::IValue> arguments) const {
    const auto is_on_host = [&](const at::Tensor& tensor) {
        return context_.storages.placement_of(tensor) == Placement::host;
    };
    return may_wait(facts_of(info.description), arguments) &&
           SketchedCall(info.description, arguments, is_on_host).waits_for_device();
}

// Only a kernel written in Python counts: one in C++ has a CUDA version of its own, which may not read.
void Recorder::watch_inside_kernel(const OperatorInfo& info, std::span<const c10::IValue> arguments) {
    if (info.transfers || hints.reads_on_cpu_only || context_.call_sites == nullptr ||
        !needs_host(info, arguments)) {
        return;
    }
    const Op& custom = recording_.run.ops.back();
    if (const StackId stack = context_.call_sites->current().stack; stack != custom.stack) {
        const std::string_view name = info.description.short_name();
        add_event(HostEventKind::read,
                  fmt::format("{} inside {}", name == "_local_scalar_dense" ? "item()" : name,
                              context_.symbols.operators[custom.operator_id].name),
                  {}, stack);
    }
}

}  // namespace graphstep
