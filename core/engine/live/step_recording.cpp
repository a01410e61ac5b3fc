#include "core/engine/live/step_recording.h"

#include "core/analysis/run_edits.h"
#include "core/base/error.h"
#include "core/engine/check/lockstep.h"
#include "core/engine/check/non_finite_scan.h"
#include "core/engine/replay/stored_state.h"
#include "core/engine/values/settings.h"
#include "core/io/source_excerpts.h"
#include "core/trace/collective.h"

namespace graphstep {

StepRecording::StepRecording(Program& program, const CheckOptions& options, const Environment& environment)
    : program_(program),
      capture_{.options = options, .environment = environment},
      context_(capture_.symbols) {
    program.load(options, context_);
    capture_.options.device = context_.storages.on_gpu ? "cuda" : "cpu";
    capture_.environment.job = program.membership();
    capture_.main_run = 0;
    note_settings(capture_.environment);
    if (capture_.on_gpu()) {
        note_gpu(capture_);
    }
    recorder_.emplace(
        context_, RunKind::capture, program.prepare(0, RunKind::capture),
        RecorderOptions{
            .keeps_values = options.save_tensors, .bystander = true, .waits_for_collectives = true});
    recorder_->start();
}

void StepRecording::stop() {
    if (recorder_) {
        recorder_->stop();
    }
}

void StepRecording::finish(const std::optional<Raised>& raised, const std::filesystem::path& file) {
    stop();
    if (!recorder_->refusal().empty()) {
        throw InputError("{}", recorder_->refusal());
    }
    const Recording recording =
        std::move(*recorder_).finish(!raised, program_.take_outputs(), program_.state());
    Run& run = capture_.runs.emplace_back(recording.run);
    std::map<int, RunState> states;
    if (capture_.options.save_tensors && !(capture_.on_gpu() && gpu_fault())) {
        states.emplace(0, recording.state);
    }
    if (!states.empty() && !raised) {
        const ReplayPlan plan(capture_.symbols, recording.run, ReplayPlan::Source::this_process,
                              context_.device());
        Replayer replayer(plan, recording.state);
        const ValueComparison& values =
            capture_.replay_checks.emplace_back(0, compare_whole_replay(replayer, recording)).values;
        if (values.interruption.empty()) {
            run.non_finite = scan_for_non_finite({plan, recording.state});
        }
    }
    judge(capture_,
          raised ? std::optional(
                       Failure{Failure::Kind::exception, raised->type, raised->message, raised->stack, 0})
                 : std::nullopt,
          &program_);
    add_source_excerpts(capture_);
    save_capture(file, capture_, states);
}

bool StepRecording::save_if_waiting(const std::filesystem::path& file) {
    const std::unique_lock lock(context_.mutex, std::chrono::seconds(1));
    if (!lock || !recorder_->is_running() || !recorder_->refusal().empty()) {
        return false;
    }
    const Recording& so_far = recorder_->so_far();
    const std::vector<Op>& ops = so_far.run.ops;
    if (ops.empty() || ops.back().finished ||
        !is_collective(capture_.symbols.operators[ops.back().operator_id])) {
        return false;
    }
    Capture partial = capture_;
    close_unfinished(partial.runs.emplace_back(so_far.run));
    judge(partial, Failure{.kind = Failure::Kind::timeout, .run = 0}, nullptr);
    add_source_excerpts(partial);
    // A GPU that waits would hang whoever reads from it.
    save_capture(file, partial,
                 partial.on_gpu() ? std::map<int, RunState>() : std::map{std::pair{0, so_far.state}});
    return true;
}

}  // namespace graphstep
