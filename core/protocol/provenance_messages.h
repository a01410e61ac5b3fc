#pragma once

#include "core/protocol/tensor_messages.h"

// Where one element's value comes from.
namespace graphstep {

/// An element of an op's operand that the op's result depends on.
struct Contribution {
    /// As `Operand::role`.
    std::string role;
    TensorId tensor = no_id;
    std::vector<std::int64_t> index;
    std::string value;
};

/// The op that wrote an element.
struct ProvenanceStep {
    /// Among the scenario's replays, or -1 for a kept replay that the scenario does not have.
    int replay = 0;
    /// The program's number for it, or 0.
    std::int64_t kept_replay = 0;
    OpId op = no_id;
    /// The view that it wrote.
    TensorId tensor = no_id;
    std::vector<std::int64_t> index;
    std::string value;
    /// For each operand, the element that counts most. The next step is that of the first.
    std::vector<Contribution> contributions;
};

struct Provenance {
    /// From the latest op back.
    std::vector<ProvenanceStep> steps;
    /// A sentence on where the value began, or on why it was not followed further.
    std::string origin;
};

GRAPHSTEP_DECLARE_JSON(Contribution);
GRAPHSTEP_DECLARE_JSON(ProvenanceStep);
GRAPHSTEP_DECLARE_JSON(Provenance);

}  // namespace graphstep
