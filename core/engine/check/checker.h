#pragma once

#include <filesystem>
#include <functional>

#include "core/engine/check/back_end.h"
#include "core/engine/check/lockstep.h"
#include "core/engine/session/recording_session.h"

namespace graphstep {

struct CheckHooks {
    ReportProgress on_progress = [](const std::string& /*stage*/, double /*fraction*/) {};
    /// Called on another thread once the capture of a crashed or hung model is saved. The process then ends.
    /// If this is not set, crashes and hangs are not caught.
    std::function<void()> on_saved_before_exit;
};

/// Warms a model up, captures it, retraces it beside the replay, and runs the rules.
class Checker {
public:
    /// For a check inside the user's program, whose capture is written by `save`.
    Checker(Program& program, const CheckOptions& options, const Environment& environment);
    /// `file` must exist and be empty.
    Checker(Program& program, const CheckOptions& options, const Environment& environment,
            const std::filesystem::path& file, CheckHooks hooks);

    /// The whole check. The model is left as it was found.
    void run();

    /// In place of `run`, for calls that the user's program makes itself: call `load`, and then `make_run`
    /// and `evaluate_so_far` for each call while `wants_call` is true. Nothing that those calls change is
    /// undone.
    void load();
    bool wants_call() const { return std::ssize(capture_.runs) < run_count_ && !failure_; }
    void make_run();
    /// Runs the rules if one of the runs is the capture or has failed, and says whether it did.
    bool evaluate_so_far();
    /// For a program that ends during the warm-up.
    void take_last_run_as_capture();

    /// After `run`: a result that is no tensor was not the same in each call, which only the caller can see.
    void note_changed_result(std::string how);

    bool has_verdict() const { return concluded_; }
    const Capture& capture() const { return capture_; }
    /// The recording of the captured run. Null if the check ended before that, and under `graphstep check`,
    /// which does not keep it.
    const Recording* captured() const;
    void save(const std::filesystem::path& file, RecordingSession::Tensors tensors);

private:
    const CheckOptions& options() const { return capture_.options; }
    bool watches_only() const { return is_programs_calls(options().made_by); }

    void announce(const std::string& stage) const;
    bool note_gpu_fault(int run, Execution execution = Execution::eager);
    void place_state();
    Recording record(int run, RunKind kind, const std::vector<NamedTensor>& inputs,
                     Recorder::Observer observer);
    /// Makes a call that is not kept, and undoes its writes.
    bool passes(const std::vector<NamedTensor>& inputs, bool capturing);
    bool fails_only_on_varied_inputs(int run, RunKind kind);
    bool passes_outside_capture(const Run& failed, const std::vector<NamedTensor>& inputs);
    void set_in_progress(const Recorder* recorder);
    void add_run(const Recording& recording, const Lockstep* lockstep = nullptr);
    void add_lost_run(const Recording& recording);
    void replay_capture(const Recording& captured);
    void finish_retrace(Lockstep& lockstep, const Recording& retrace);
    void note_rounding(const ValueComparison& values);
    void take_live_state();
    void conclude(SourceReader* source);
    void measure();
    void stop_replaying();

    void note_reseeding();

    void note_crash_or_timeout(const CrashOrTimeout& incident);
    [[noreturn]] void save_and_exit(const CrashOrTimeout& incident);

    Program& program_;
    CheckHooks hooks_;
    int run_count_;
    RecordingSession session_;
    Capture& capture_ = session_.capture;
    RecordingContext& context_ = session_.context;
    std::optional<Failure>& failure_ = capture_.failure;
    UndoLog undo_log_;
    /// The latest recording up to the captured one.
    std::optional<Recording> kept_;
    std::optional<ReplayPlan> plan_;
    /// Carries the replay's state from one retrace to the next.
    std::optional<Replayer> replayer_;
    /// The model's own memory for the state that the captured run writes.
    std::vector<std::pair<StorageId, Memory>> written_state_;
    /// Whether the latest replay differed from the model, but only by rounding.
    bool replay_has_rounded_ = false;
    /// The first replay, before its first op and after its last.
    std::optional<std::pair<Replayer, Replayer>> at_capture_;
    bool concluded_ = false;
    const Recorder* in_progress_ = nullptr;
    Watchdog watchdog_;
    std::unique_ptr<BackEnd> back_end_;
};

/// Runs a check on the device that `options` asks for, or on the CPU if that is "auto" and there is no GPU.
void check(Program& program, const CheckOptions& options, const Environment& environment,
           const std::filesystem::path& file, const CheckHooks& hooks);

}  // namespace graphstep
