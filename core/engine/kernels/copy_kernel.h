#pragma once

#include <ATen/core/Tensor.h>

namespace graphstep {

/// `aten::copy_`, with the virtual GPU at either end or both.
at::Tensor& copy_kernel(at::Tensor& to, const at::Tensor& from, bool non_blocking);

}  // namespace graphstep
