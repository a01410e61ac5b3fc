#pragma once

#include <ATen/core/Tensor.h>

namespace graphstep {

struct NonFiniteCounts {
    std::int64_t nans = 0;
    std::int64_t infinities = 0;

    bool any() const { return nans > 0 || infinities > 0; }
};

/// A quick test. True means that all values are finite, and false only that they must be counted.
bool surely_finite(const at::Tensor& tensor);
NonFiniteCounts count_non_finite(const at::Tensor& tensor);

}  // namespace graphstep
