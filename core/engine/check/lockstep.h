#pragma once

#include "core/engine/compare/replay_comparison.h"
#include "core/engine/record/recording.h"

namespace graphstep {

/// Replays the capture beside a live call of the model, comparing each op's result as it appears.
/// Equal outputs alone can prove nothing: with random weights some models return all zeros.
class Lockstep {
public:
    /// Restarts `replayer` on the inputs of the live call, which has not begun.
    Lockstep(Replayer& replayer, const std::vector<at::Tensor>& inputs);

    /// A `Recorder::Observer`.
    void follow(const Recording& live, OpId op, std::span<const c10::IValue> results);
    ValueComparison finish(const Recording& live);
    bool replay_raised() const { return values_.interrupted_op != no_id; }
    /// The replay before its first op, to repeat it from.
    const Replayer& start() const { return *start_; }

private:
    void compare(OpId op, std::span<const c10::IValue> results);
    void interrupt(OpId op, std::string why);

    Replayer& replayer_;
    std::optional<Replayer> start_;
    AgreementTracker tracker_;
    ValueComparison values_;
    std::int32_t generators_taken_ = 0;
    bool in_step_ = true;
};

/// Runs a replay that starts from the model's state to its end, and compares the outputs alone.
ValueComparison compare_whole_replay(Replayer& replayer, const Recording& model);

}  // namespace graphstep
