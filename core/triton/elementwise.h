#pragma once

#include <array>
#include <functional>

#include "core/triton/numbers.h"

namespace graphstep::triton {

struct ElementwiseCall {
    /// Those that the op does not have repeat the first.
    std::array<const Elements*, 3> operands;
    ElementType operand_type;
    ElementType result_type;
};

/// Fills `result`, which has the size of the largest operand.
using ElementwiseOp = std::function<void(const ElementwiseCall& call, Elements& result)>;

/// By `Instruction::name`. Empty if there is none.
ElementwiseOp find_elementwise_op(std::string_view name);

}  // namespace graphstep::triton
