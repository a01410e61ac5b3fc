#include "core/engine/live/program_ops.h"

#include "core/base/scope_exit.h"
#include "core/engine/live/emulation.h"
#include "core/engine/live/output_watch.h"
#include "core/engine/record/interception.h"
#include "core/engine/record/recorder.h"

namespace graphstep {
namespace {

std::atomic<bool> emulates_cuda = false;

void record_emulated(Recorder& recorder, const EmulatedOp& op, const c10::OperatorHandle& handle,
                     c10::DispatchKeySet below, torch::jit::Stack* stack) {
    const Recorder::Hints outer = recorder.hints;
    const ScopeExit restore([&] { recorder.hints = outer; });
    if (op.requested()) {
        recorder.hints.placement = placement_for(*op.requested());
    }
    if (const at::Tensor& source = op.blocking_copy(); source.defined()) {
        recorder.add_event(
            residence_of(source) == Residence::device ? HostEventKind::read : HostEventKind::upload,
            "a copy without non_blocking=True", source);
    }
    Recorder::intercept(handle, below, stack);
}

void on_program_op(const c10::OperatorHandle& handle, c10::DispatchKeySet below, torch::jit::Stack* stack) {
    thread_local OperatorTable operators;
    const OperatorInfo* info = is_intercepting() ? &operators[handle] : nullptr;
    if (info == nullptr || !runs_whole(*info, handle, below, *stack)) {
        Recorder::intercept(handle, below, stack);
        return;
    }
    const std::span arguments = std::span(*stack).last(info->parameters.size());
    const WatchedOp watched(*info, arguments);
    std::optional<EmulatedOp> emulated;
    if (emulates_cuda) {
        emulated.emplace(*info, arguments);
    }
    if (Recorder* const recorder = Recorder::active(); recorder == nullptr) {
        // A custom op's kernel may be Python that asks where its tensors are.
        const Intercepting inside_kernel(!info->built_in);
        pass_on(handle, below, stack);
    } else if (emulated && recorder->context().storages.emulated) {
        record_emulated(*recorder, *emulated, handle, below, stack);
    } else {
        Recorder::intercept(handle, below, stack);
    }
    const std::span results = std::span(*stack).last(info->results);
    if (emulated) {
        emulated->label(results);
    }
    watched.note_views(results);
}

}  // namespace

void watch_this_thread(bool emulating) {
    emulates_cuda = emulates_cuda || emulating;
    intercept_ahead(&on_program_op);
    intercept_this_thread();
}

}  // namespace graphstep
