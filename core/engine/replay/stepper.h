#pragma once

#include "core/engine/replay/checkpoints.h"
#include "core/engine/values/progress.h"

namespace graphstep {

/// A `ReplayError`, and the replay in which it happened.
class ReplayFailure : public ReplayError {
public:
    ReplayFailure(const ReplayError& error, int in_replay) : ReplayError(error), replay(in_replay) {}
    int replay;
};

/// The stepper's two callbacks. One sets up each replay's inputs, and the other applies the user's tensor
/// edits. Both must give the same result every time.
struct ReplayHooks {
    /// A replay before its first op. `previous` has just ended the one before, or is null.
    std::function<Replayer(int replay, const Replayer* previous)> begin;
    /// Applies the user's what-ifs for this position. Optional.
    std::function<void(ReplayPosition, Replayer&)> arrive;
};

/// Moves through successive replays in both directions. Going back restores a checkpoint and runs forwards.
class Stepper {
public:
    explicit Stepper(ReplayHooks hooks);

    /// The new hooks must give the same values as the old ones before `from`, since those checkpoints are
    /// kept.
    void change_hooks(ReplayHooks hooks, ReplayPosition from);
    void set_budget(std::int64_t bytes);
    /// A failure that an earlier process ran into, and that this one must not.
    void expect(const ReplayFailure& failure) { failure_ = failure; }
    const std::optional<ReplayFailure>& failure() const { return failure_; }

    /// Throws `ReplayFailure` if an op on the way fails. After that or a cancellation it is still usable.
    const Replayer& seek(ReplayPosition target, const ReportProgress& progress);
    /// Like `seek`, but it does not move the checkpoints, so stepping on from the last `seek` stays fast.
    const Replayer& peek(ReplayPosition target, const ReportProgress& progress);

    std::int64_t checkpoint_bytes() const { return checkpoints_.bytes_beyond(current_); }
    std::size_t checkpoint_count() const { return checkpoints_.count(); }
    /// How many ops it has run in all.
    std::int64_t ops_run() const { return ops_run_; }

private:
    Replayer first_position() const;
    void restore(ReplayPosition at_most);
    void advance();

    ReplayHooks hooks_;
    Replayer current_;
    Checkpoints checkpoints_;
    ReplayPosition now_;
    ReplayPosition focus_;
    std::int64_t budget_bytes_ = 0;
    std::int64_t ops_run_ = 0;
    /// Kept, so that each later request need not run into it again.
    std::optional<ReplayFailure> failure_;
};

}  // namespace graphstep
