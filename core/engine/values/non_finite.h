#pragma once

#include <ATen/core/Tensor.h>

namespace graphstep {

struct NonFiniteCounts {
    std::int64_t nans = 0;
    std::int64_t infinities = 0;

    bool any() const { return nans > 0 || infinities > 0; }
};

NonFiniteCounts count_non_finite(const at::Tensor& tensor);

}  // namespace graphstep
