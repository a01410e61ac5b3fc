#include "core/engine/live/step_recording.h"

#include "core/analysis/run_edits.h"
#include "core/base/error.h"
#include "core/engine/check/lockstep.h"
#include "core/engine/check/non_finite_scan.h"
#include "core/trace/collective.h"

namespace graphstep {

StepRecording::StepRecording(Program& program, const CheckOptions& options, const Environment& environment)
    : program_(program), session_(options, environment) {
    session_.load(program);
    recorder_ = session_.new_recorder(
        RunKind::capture, program.prepare(0, RunKind::capture),
        {.keeps_values = options.save_tensors, .best_effort = true, .waits_for_collectives = true});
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
    Capture& capture = session_.capture;
    capture.main_run = session_.add_run(recording.run);
    const bool has_values = capture.options.save_tensors && !(capture.on_gpu() && gpu_fault());
    if (has_values) {
        session_.keep_state(capture.main_run, recording.state);
    }
    if (raised) {
        capture.failure = {Failure::Kind::exception, raised->type, raised->message, raised->stack,
                           capture.main_run};
    } else if (has_values) {
        const ReplayPlan plan(capture.symbols, recording.run, ReplayPlan::Source::this_process,
                              session_.context.device());
        Replayer replayer(plan, recording.state);
        const ValueComparison& values =
            capture.replay_checks.emplace_back(0, compare_whole_replay(replayer, recording)).values;
        if (values.interruption.empty()) {
            capture.runs.back().non_finite = scan_for_non_finite({plan, recording.state});
        }
    }
    session_.evaluate(&program_);
    session_.save(file);
}

bool StepRecording::save_if_waiting(const std::filesystem::path& file) {
    const std::unique_lock lock(session_.context.mutex, std::chrono::seconds(1));
    if (!lock || !recorder_->is_running() || !recorder_->refusal().empty()) {
        return false;
    }
    const Recording& so_far = recorder_->so_far();
    const ChunkedVector<Op>& ops = so_far.run.ops;
    if (ops.empty() || ops.back().finished ||
        !is_collective(session_.capture.symbols.operators[ops.back().operator_id])) {
        return false;
    }
    RecordingSession partial(session_.capture.options, session_.capture.environment);
    partial.capture.symbols = session_.capture.symbols;
    partial.capture.main_run = partial.add_run(so_far.run);
    close_unfinished(partial.capture.runs.back());
    partial.capture.failure = {.kind = Failure::Kind::timeout, .run = 0};
    // A GPU that waits would hang whoever reads from it.
    if (!partial.capture.on_gpu()) {
        partial.keep_state(0, so_far.state);
    }
    partial.evaluate(nullptr);
    partial.save(file);
    return true;
}

}  // namespace graphstep
