#pragma once

#include <map>

#include "core/engine/replay/replayer.h"

namespace graphstep {

/// Moves through a replay in both directions. Going back restores a checkpoint and runs forwards.
class Stepper {
public:
    static constexpr std::int64_t default_budget = 1'000'000'000;

    explicit Stepper(const Replayer& start);

    /// `after_op` is called for each op that runs on the way. It may throw to stop; the stepper stays usable.
    void seek(OpId position, const std::function<void(OpId)>& after_op = {});
    const Replayer& current() const { return current_; }

    /// The most bytes that checkpoints may keep alive beyond the starting state.
    void set_budget(std::int64_t bytes);
    std::int64_t checkpoint_bytes() const;

private:
    void keep_within_budget();

    /// By position. The one at 0 is never dropped.
    std::map<OpId, Replayer> checkpoints_;
    Replayer current_;
    std::int64_t budget_ = default_budget;
};

}  // namespace graphstep
