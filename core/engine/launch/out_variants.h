#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace graphstep {

/// The overload that takes the same arguments and then a tensor for each result, if on the CPU it runs the
/// very same kernel. That holds for PyTorch's structured operators.
std::optional<c10::OperatorHandle> find_out_variant(const c10::OperatorHandle& functional);

}  // namespace graphstep
