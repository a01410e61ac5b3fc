#pragma once

#include "core/engine/replay/open_capture.h"
#include "core/protocol/scenario.h"

namespace graphstep {

/// What goes into a graph's input buffers before one replay.
struct ReplayInputs {
    /// The run whose call had these inputs, or `no_id` if they come from files or a kept replay.
    int run = no_id;
    std::vector<at::Tensor> values;
    /// Without them, the generators carry on from the replay before.
    std::optional<std::vector<at::Tensor>> generators;
    /// What that run's collectives received. Without it, they receive what they did last.
    std::vector<Memory> received;
    /// For a kept replay, the whole of what it began with.
    std::optional<Replayer> start;
};

/// The inputs of successive replays.
class InputSource {
public:
    /// Throws `InputError` unless every input is there, with the captured shape and dtype.
    InputSource(OpenCapture& open, const InputChoice& choice);

    /// Throws `InputError` past the last retrace, if they are taken in turn.
    ReplayInputs inputs_for(int replay) const;

private:
    OpenCapture& open_;
    std::vector<std::int64_t> kept_replays_;
    std::vector<ReplayInputs> inputs_;
    bool in_turn_;
};

/// Copies the inputs in, converting them if the replay is of another capture with other dtypes. Takes the
/// generators only if they are like those that the replay draws from.
void apply_inputs(Replayer& replayer, const ReplayInputs& inputs);

}  // namespace graphstep
