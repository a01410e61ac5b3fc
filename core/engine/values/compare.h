#pragma once

#include <ATen/core/Tensor.h>

#include "core/trace/capture.h"

namespace graphstep {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The values of a sparse, nested or quantized tensor as an ordinary one.
at::Tensor strided(const at::Tensor& tensor);
/// As float64 or complex128.
at::Tensor widened(const at::Tensor& tensor);

/// Whether both are ordinary tensors of one dtype and shape, with the same bits in every element.
bool same_bytes(const at::Tensor& reference, const at::Tensor& value);
/// The largest finite magnitude.
double scale_of(const at::Tensor& tensor);
/// The share of the elements that are further apart than `limit`. The shapes must be equal.
double share_beyond(const at::Tensor& reference, const at::Tensor& value, double limit);
/// Two NaNs are equal here. Tensors of different shapes differ everywhere, by infinity.
Deviation deviation(const at::Tensor& reference, const at::Tensor& value);

}  // namespace graphstep
