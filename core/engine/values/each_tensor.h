#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace graphstep {

/// Calls `visit` for each defined tensor in a live argument or result, but for Python numbers.
template <typename Visit>
void each_tensor(const c10::IValue& value, const Visit& visit) {
    if (value.isTensor()) {
        if (const at::Tensor& tensor = value.toTensor();
            tensor.defined() && !tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
            visit(tensor);
        }
    } else if (value.isList()) {
        for (const c10::IValue& element : value.toListRef()) {
            each_tensor(element, visit);
        }
    }
}

}  // namespace graphstep
