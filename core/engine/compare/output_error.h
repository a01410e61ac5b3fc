#pragma once

#include <ATen/core/Tensor.h>

#include "core/trace/value_comparison.h"

namespace graphstep {

/// Counts the output as compared, and describes it in `values` if it differs.
void compare_output(const std::string& name, const at::Tensor& reference, const at::Tensor& value,
                    ValueComparison& values);

}  // namespace graphstep
