#include "core/engine/live/program_ops.h"

#include "core/engine/live/output_watch.h"
#include "core/engine/record/interception.h"
#include "core/engine/record/recorder.h"

namespace graphstep {
namespace {

void on_program_op(const c10::OperatorHandle& handle, c10::DispatchKeySet below, torch::jit::Stack* stack) {
    thread_local OperatorTable operators;
    const OperatorInfo* info = is_intercepting() ? &operators[handle] : nullptr;
    if (info == nullptr || !runs_whole(*info, handle, below, *stack)) {
        Recorder::intercept(handle, below, stack);
        return;
    }
    const std::span arguments = std::span(*stack).last(info->parameters.size());
    const WatchedOp watched(*info, arguments);
    if (Recorder::active() == nullptr) {
        // A custom op's kernel may be Python that takes views of its own.
        const Intercepting inside_kernel(!info->built_in);
        pass_on(handle, below, stack);
    } else {
        Recorder::intercept(handle, below, stack);
    }
    watched.note_views(std::span(*stack).last(info->results));
}

}  // namespace

void watch_this_thread() {
    intercept_ahead(&on_program_op);
    intercept_this_thread();
}

}  // namespace graphstep
