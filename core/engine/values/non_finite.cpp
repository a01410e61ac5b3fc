#include "core/engine/values/non_finite.h"

#include <cmath>

#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/memory.h"

namespace graphstep {

NonFiniteCounts count_non_finite(const at::Tensor& tensor) {
    if ((!tensor.is_floating_point() && !tensor.is_complex()) || tensor.is_meta()) {
        return {};
    }
    const DirectDispatch direct;
    // One pass settles nearly every tensor: a finite sum has only finite terms.
    if (!is_opaque(tensor) && tensor.is_floating_point() && tensor.element_size() > 1 &&
        std::isfinite(tensor.sum().item<double>())) {
        return {};
    }
    const at::Tensor values = widened(tensor);
    return {values.isnan().sum().item<std::int64_t>(), values.isinf().sum().item<std::int64_t>()};
}

}  // namespace graphstep
