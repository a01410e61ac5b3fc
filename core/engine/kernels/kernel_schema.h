#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "core/engine/record/operator_table.h"

namespace graphstep {

/// What the virtual GPU needs to know of an operator, worked out once.
struct KernelSchema {
    explicit KernelSchema(const c10::OperatorHandle& op);

    /// Whether the kernel writes that argument.
    bool writes(std::size_t position) const {
        return info.parameters[position].written || info.parameters[position].written_if_flag;
    }

    c10::OperatorHandle handle;
    OperatorInfo info;
    const OpFacts& facts;
    /// For each result, the position of the written argument that it is, or `no_id`.
    std::vector<int> returned_arguments;
    int generator_parameter = no_id;
    /// It makes or may resize tensors, so a capture must know their layouts.
    bool shapes_tensors = false;
    /// A matrix product or a convolution. In 16 bits, most processors take a hundred times as long for it.
    bool is_product = false;
    /// A layer or batch norm. For 16-bit operands CUDA keeps its statistics in float32, and the CPU does not.
    bool is_norm = false;
};

/// `value` with each defined tensor replaced.
template <typename Convert>
c10::IValue map_tensors(const c10::IValue& value, const Convert& convert) {
    if (value.isTensor() && value.toTensor().defined()) {
        return convert(value.toTensor());
    }
    if (!value.isTensorList() && !value.isOptionalTensorList()) {
        return value;
    }
    c10::impl::GenericList list(value.toList().elementType());
    list.reserve(value.toListRef().size());
    for (const c10::IValue& element : value.toListRef()) {
        list.push_back(element.isTensor() && element.toTensor().defined() ? convert(element.toTensor())
                                                                          : element);
    }
    return list;
}

}  // namespace graphstep
