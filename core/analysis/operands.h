#pragma once

#include <string>
#include <vector>

#include "core/analysis/outline.h"

namespace graphstep {

/// A tensor that an op or a group takes or gives, and the position in the replay at which it has those
/// values.
struct Operand {
    /// "result", "weight", "self, after"
    std::string role;
    TensorId tensor = no_id;
    /// How many ops have run by then.
    OpId position = 0;
    bool is_output = false;
    /// A result that the op may leave unfilled, so that its values mean nothing.
    bool is_scratch = false;
};

/// Outputs first. An op that did not finish has none.
std::vector<Operand> operands_of(const Symbols& symbols, const Run& run, OpId id);
/// A group's inputs are the tensors that reach it from earlier ops or from the run's inputs.
std::vector<Operand> operands_of(const Symbols& symbols, const Run& run, const OutlineNode& node);

}  // namespace graphstep
