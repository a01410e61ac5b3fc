#pragma once

#include <span>

#include "core/trace/run.h"

// Making other runs out of a recorded one. Tensors and storages keep their ids.
namespace graphstep {

/// Removes the ops that `dropped` marks, and renumbers what refers to the others.
void remove_ops(Run& run, const std::vector<bool>& dropped);

/// Gives the calls that a crash or a hang left open their ends.
void close_unfinished(Run& run);

/// A tensor that covers all of a storage, added if need be.
TensorId whole_tensor(Run& run, StorageId storage);

/// By storage, whether an op writes it.
std::vector<bool> written_storages(const Run& run);

/// A training step in two runs. What the forward pass leaves for the backward pass is the last of its
/// outputs, and the last of the other's inputs.
struct Passes {
    Run forward;
    Run backward;
    int saved = 0;
};

/// The backward pass begins at op `position`. The first `forward_outputs` of the run's outputs are the
/// forward pass's. `seeds` hold the outputs' gradients, and become the backward pass's first inputs.
Passes split_passes(Run run, OpId position, int forward_outputs, std::span<const TensorId> seeds);

/// For a backward pass whose first inputs are seeds, not all of which are `given`. The others will be zeros,
/// but zero times infinity is NaN, so what comes from them alone is zeroed by the operator `zero` before it
/// meets the rest. Returns, by output, whether it comes from them alone.
std::vector<bool> silence_missing_seeds(Run& backward, const std::vector<bool>& given, OperatorId zero);

}  // namespace graphstep
