#include "core/engine/values/non_finite.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/memory.h"

namespace graphstep {

bool surely_finite(const at::Tensor& tensor) {
    if ((!tensor.is_floating_point() && !tensor.is_complex()) || tensor.is_meta()) {
        return true;
    }
    // Dispatching a sum would take longer than a small op does.
    constexpr std::int64_t small_tensor = 4096;
    if (!is_opaque(tensor) && tensor.is_cpu() && tensor.scalar_type() == c10::kFloat &&
        tensor.numel() <= small_tensor && tensor.is_non_overlapping_and_dense()) {
        return std::ranges::all_of(std::span(tensor.const_data_ptr<float>(), tensor.numel()),
                                   [](float value) { return std::isfinite(value); });
    }
    const DirectDispatch direct;
    // A finite sum has only finite terms.
    return !is_opaque(tensor) && tensor.is_floating_point() && tensor.element_size() > 1 &&
           std::isfinite(tensor.sum().item<double>());
}

NonFiniteCounts count_non_finite(const at::Tensor& tensor) {
    if (surely_finite(tensor)) {
        return {};
    }
    const DirectDispatch direct;
    const at::Tensor values = widened(tensor);
    return {values.isnan().sum().item<std::int64_t>(), values.isinf().sum().item<std::int64_t>()};
}

}  // namespace graphstep
