#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string_view>

#include "core/trace/run.h"
#include "core/trace/symbols.h"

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
    /// An `index_put` with one mask, one host number and no accumulation, which CUDA runs as `masked_fill_`.
    bool is_masked_fill() const;

    /// Evaluates a condition of the op table. docs/building.md describes their form.
    bool meets(const nlohmann::json& condition) const;
};

}  // namespace graphstep
