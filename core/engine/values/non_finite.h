#pragma once

#include <ATen/core/Tensor.h>

namespace graphstep {

struct NonFiniteCounts {
    std::int64_t nans = 0;
    std::int64_t infinities = 0;

    bool any() const { return nans > 0 || infinities > 0; }
};

/// One quick pass that settles nearly every tensor. False proves nothing.
bool surely_finite(const at::Tensor& tensor);
NonFiniteCounts count_non_finite(const at::Tensor& tensor);

}  // namespace graphstep
