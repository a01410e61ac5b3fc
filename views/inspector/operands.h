#pragma once

#include <string>
#include <vector>

#include "views/session/document.h"

namespace graphstep {

/// A tensor that the selection takes or gives, and the moment at which to look at it.
struct Operand {
    /// "result", "weight", "self, after"
    std::string role;
    TensorId tensor = no_id;
    /// How many ops have run by then.
    OpId position = 0;
    bool is_output = false;
};

/// Outputs first. A group's inputs are the tensors that reach it from earlier ops or from the run's inputs.
std::vector<Operand> operands_of(const Document& document, NodeId id);

}  // namespace graphstep
