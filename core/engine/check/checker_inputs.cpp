// Telling whether the model is at fault for an exception, or the inputs that graphstep made up for it.

#include "core/base/scope_exit.h"
#include "core/engine/check/checker.h"

namespace graphstep {

bool Checker::passes(const std::vector<NamedTensor>& inputs, bool capturing) {
    const std::unique_ptr<Recorder> recorder =
        session_.new_recorder(RunKind::warm_up, inputs, {back_end_->watch()});
    const ScopeExit stop([&] {
        watchdog_.allow(0);
        recorder->so_far().undo_log.undo();
    });
    bool passed = false;
    watchdog_.allow(options().timeout_s);
    recorder->record([&] { passed = !program_.call(capturing); });
    program_.take_outputs();
    return passed;
}

bool Checker::fails_only_on_varied_inputs(int run, RunKind kind) {
    // Further calls in one rank would not pair up with the collectives of the others.
    const Membership& job = capture_.environment.job;
    if (kind == RunKind::capture || watches_only() || !program_.can_vary_inputs_less() ||
        (job.peers == Peers::real && job.world_size > 1) || (capture_.on_gpu() && gpu_fault())) {
        return false;
    }
    // A model that raises only in its fourth call would pass the second try, whatever its inputs.
    const bool capturing = kind == RunKind::retrace;
    return !passes(program_.prepare(run, kind), capturing) && passes(program_.prepare_example(), capturing);
}

}  // namespace graphstep
