#pragma once

#include "core/engine/gpu/eager_call.h"
#include "core/engine/replay/replayer.h"

namespace graphstep {

/// How far rounding alone takes each output from the model's, over a series of calls that carry their state
/// on. It is measured on op-by-op replays, since a race would make a graph's own launches look noisy.
class OutputNoise {
public:
    /// All three must outlive it. `start` is the captured run's replay.
    OutputNoise(const Capture& capture, const Replayer& start, const std::vector<EagerCall>& calls);

    /// Gives the trial's outputs their noise, taking more samples while its difference looks real.
    void add_to(GraphTrial& trial);

private:
    void replay_the_calls();

    const Capture& capture_;
    const Replayer& start_;
    const std::vector<EagerCall>& calls_;
    /// False if the replay is off for another reason, which must not be taken for noise.
    bool measurable_;
    int samples_ = 0;
    /// By output, if it has differed at all.
    std::map<std::string, double> largest_;
};

}  // namespace graphstep
