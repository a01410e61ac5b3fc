#pragma once

#include <ATen/core/Tensor.h>

#include <span>

// Reductions that run where the values lie, so that only their results cross to the host. Each takes a
// float64 tensor with one axis.
namespace graphstep {

struct BlockFigures {
    std::int64_t nans = 0;
    std::int64_t infinities = 0;
    std::int64_t zeros = 0;
    /// Of the finite values. `squares` is the sum of their squared distances from their mean.
    std::int64_t finite = 0;
    double minimum = 0;
    double maximum = 0;
    double mean = 0;
    double squares = 0;
    /// The first NaN, else the first of the largest magnitude.
    std::int64_t worst = 0;
    double worst_value = 0;
};

BlockFigures figures_on_device(const at::Tensor& values);
/// Adds the finite values to bins that start at `low`. The last bin takes what lies beyond it.
void count_on_device(const at::Tensor& values, double low, double half_width, std::span<std::int64_t> counts);

}  // namespace graphstep
