#pragma once

#include <map>

#include "core/engine/replay/replayer.h"

namespace graphstep {

/// Moves through a replay in both directions. Going back restores a checkpoint and runs forwards.
class Stepper {
public:
    explicit Stepper(const Replayer& start);

    /// `after_op` is called for each op that runs on the way. It may throw to stop; the stepper stays usable.
    void seek(OpId position, const std::function<void(OpId)>& after_op = {});
    const Replayer& current() const { return current_; }

private:
    /// What the checkpoints keep alive beyond the starting state.
    std::int64_t checkpoint_bytes() const;
    void keep_within_budget();

    /// By position. The one at 0 is never dropped.
    std::map<OpId, Replayer> checkpoints_;
    Replayer current_;
};

}  // namespace graphstep
