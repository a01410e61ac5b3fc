#pragma once

#include <span>

#include "core/trace/run.h"

// Making other runs out of a recorded one. Tensors and storages keep their ids.
namespace graphstep {

/// Removes the ops that `dropped` marks, and renumbers what refers to the others.
void remove_ops(Run& run, const std::vector<bool>& dropped);

/// Ends the module calls that a crash or a hang left open.
void close_unfinished(Run& run);

/// A tensor that covers all of a storage, added if need be.
TensorId whole_tensor(Run& run, StorageId storage);

/// By storage, whether an op writes it.
std::vector<bool> written_storages(const Run& run);

/// A training step, split into a forward run and a backward run. The tensors saved for backward are the last
/// outputs of the first, and the last inputs of the second.
struct Passes {
    Run forward;
    Run backward;
    int saved = 0;
};

/// The backward pass begins at op `position`. The first `forward_outputs` of the run's outputs are the
/// forward pass's. `seeds` hold the outputs' gradients, and become the backward pass's first inputs.
Passes split_passes(const Run& run, OpId position, int forward_outputs, std::span<const TensorId> seeds);

/// For a backward pass that is given only some of its output gradients, which are its first inputs. The
/// missing ones are zeros, but zero times infinity is NaN. So this inserts `zero` ops that clear each value
/// computed from missing gradients alone, before it is mixed with others. Returns, for each output, whether
/// it depends on missing gradients alone.
std::vector<bool> silence_missing_seeds(Run& backward, const std::vector<bool>& given, OperatorId zero);

}  // namespace graphstep
