#pragma once

#include <ATen/core/Tensor.h>

#include "core/trace/collective.h"

namespace graphstep {

/// Fills `outputs` as if every rank of the group held what this one, at `position` in it, holds. In a group
/// of one that is the true result. What only another rank could have sent is zero, but a broadcast changes
/// nothing.
void imitate_result(const Exchange& exchange, std::size_t position, const std::vector<at::Tensor>& outputs,
                    const std::vector<at::Tensor>& inputs);

}  // namespace graphstep
