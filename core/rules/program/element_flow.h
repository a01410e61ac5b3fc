#pragma once

#include <optional>

#include "core/rules/program/byte_ranges.h"

// Which elements of an op's results come from which of its operands'. Where that depends on values, as with a
// mask, or is not known, nothing is claimed.
namespace graphstep {

/// Whether an index or a mask selects the elements of its first argument that it reads or writes.
bool selects_elements(const Operator& called);
/// Whether the argument holds positions in another.
bool is_index(const Operator& called, int argument);
/// Whether it is no operator of PyTorch's, so that it may write any tensor that it is given.
bool is_custom(const Operator& called);

/// Where one dimension of an operand goes.
struct DimFlow {
    enum class Kind {
        unknown,
        kept,   ///< each index goes to the same index of the result's `dim`
        mixed,  ///< each index reaches every element of the result, as in a sum over it
    };
    Kind kind = Kind::unknown;
    std::size_t dim = 0;
};

/// How an operand reaches a result.
struct Flow {
    /// The part of the result that it reaches, or nothing for all of it.
    std::optional<TensorSlice> part;
    /// By dimension of the operand.
    std::vector<DimFlow> dims;
    /// Another operand may serve as a mask, which would cancel finite values but not a NaN.
    bool may_be_cancelled = false;
};

/// `read` and `write` are positions in the op's lists. Nothing if the operand may not reach that result.
std::optional<Flow> flow_of(const Operator& called, const OpLaunch& op, std::size_t read, std::size_t write);

}  // namespace graphstep
