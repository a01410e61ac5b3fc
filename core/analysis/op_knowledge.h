#pragma once

#include <string_view>
#include <vector>

#include "core/trace/run.h"
#include "core/trace/symbols.h"

// What graphstep knows of PyTorch's operators beyond their schemas. op_knowledge.cpp is the one table.
namespace graphstep {

/// One recorded op, with its arguments reachable by name.
struct OpCall {
    const Operator& called;
    const Run& run;
    const Op& op;

    /// None if the operator has no such parameter.
    const Argument& operator[](std::string_view parameter) const;
    /// Null unless the argument is a defined tensor.
    const TensorRef* tensor(std::string_view parameter) const;
    /// Whether the argument is, or is a list that holds, a tensor on the device.
    bool on_device(std::string_view parameter) const;
    bool is_true(std::string_view parameter) const;
};

/// Why the CUDA version of an operator cannot be captured.
struct Hazard {
    enum class Kind { none, host_read, dynamic_shape };
    Kind kind = Kind::none;
    /// The parameter whose values are read. The hazard needs it to be on the device.
    std::string_view parameter;
    /// A further condition, if any.
    bool (*when)(const OpCall&) = nullptr;
    /// Completes a sentence that begins with the operator's name.
    std::string_view reason;
    std::string_view fix;
};

struct OpFacts {
    /// Returns memory without filling it.
    bool allocates = false;
    /// Takes only the shape of its first argument, or overwrites it without reading.
    bool ignores_self = false;
    bool touches_files = false;
    /// Parameters that it writes although its schema does not say so, and the flag that makes it.
    std::vector<std::string_view> hidden_writes;
    std::string_view hidden_writes_if;
    /// Parameters that its CUDA version expects on the host.
    std::vector<std::string_view> host_parameters;
    /// The position of a result that its CUDA version returns on the host.
    int host_result = no_id;
    /// Parameters for which its CUDA version copies even a 0-dim host tensor to the device.
    std::vector<std::string_view> copied_parameters;
    /// Its results after the first may be left unfilled.
    bool has_scratch_results = false;
    Hazard hazard;
};

const OpFacts& facts_of(const Operator& called);
/// Whether it writes only those elements of its first argument that an index or a mask selects.
bool writes_selected(const Operator& called);
/// Null if the op can be captured on CUDA, as far as the table knows.
const Hazard* hazard_of(const OpCall& call);
/// The host tensor that a CUDA version of the op would have to copy or reject, or null.
const TensorRef* misplaced_host_tensor(const OpCall& call);

}  // namespace graphstep
