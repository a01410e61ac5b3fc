#pragma once

#include "core/engine/record/recording.h"

namespace graphstep {

/// What one call of the model took and gave, kept on the host.
struct EagerCall {
    std::vector<Memory> input_memory;
    std::vector<at::Tensor> inputs;
    std::vector<std::pair<std::string, at::Tensor>> outputs;
    /// Before their first use: the model's own generators, and the same by entry of `Run::generators`.
    UndoLog generators;
    std::vector<at::Tensor> generator_states;
};

}  // namespace graphstep
