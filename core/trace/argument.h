#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/interned.h"
#include "core/trace/ids.h"

namespace graphstep {

/// One use of a tensor. An undefined tensor has no id.
struct TensorRef {
    TensorId id = no_id;
    /// Some kernels choose their algorithm by this, so replay has to match it.
    bool requires_grad = false;
    /// Whether the tensor would be in host memory if the model ran on a GPU.
    bool on_host = false;
    /// In pinned host memory. Only the two ends of a copy say so.
    bool pinned = false;
    /// A sparse COO tensor that may hold an index twice. Only arguments say so.
    bool uncoalesced = false;
    /// The value of a 0-dim host tensor, which a GPU kernel takes as a constant.
    std::optional<double> host_value;
    bool operator==(const TensorRef&) const = default;
};

/// A Python number that PyTorch passed as a 0-dim tensor.
struct WrappedNumber {
    std::variant<bool, std::int64_t, double, std::complex<double>> value;
    bool operator==(const WrappedNumber&) const = default;
};

/// A value of one of PyTorch's enumerations, by name, since their numbers change between releases.
struct Named {
    enum class Kind { dtype, layout, memory_format, device };
    Kind kind = Kind::dtype;
    InternedString name;
    bool operator==(const Named&) const = default;
};

/// A generator passed explicitly. `Op::generator` says which.
struct GeneratorRef {
    bool operator==(const GeneratorRef&) const = default;
};

/// A TorchScript object, such as packed quantized weights. `id` indexes `Run::objects`.
struct ObjectRef {
    std::int32_t id = no_id;
    InternedString type;
    bool operator==(const ObjectRef&) const = default;
};

/// An argument or a result of an op.
struct Argument {
    using Integers = std::vector<std::int64_t>;
    using List = std::vector<Argument>;

    std::variant<std::monostate, bool, std::int64_t, double, std::complex<double>, InternedString, Integers,
                 TensorRef, WrappedNumber, Named, GeneratorRef, ObjectRef, List>
        value;

    template <typename T>
    const T* as() const {
        return std::get_if<T>(&value);
    }
    bool is_none() const { return value.index() == 0; }
    bool operator==(const Argument&) const = default;
};

/// Calls `visit(const TensorRef&)` for each defined tensor, looking inside lists.
template <typename Visit>
void for_each_tensor(const Argument& argument, const Visit& visit) {
    if (const auto* tensor = argument.as<TensorRef>()) {
        if (tensor->id != no_id) {
            visit(*tensor);
        }
    } else if (const auto* list = argument.as<Argument::List>()) {
        for (const Argument& element : *list) {
            for_each_tensor(element, visit);
        }
    }
}

template <typename Visit>
void for_each_tensor(const Argument::List& arguments, const Visit& visit) {
    for (const Argument& argument : arguments) {
        for_each_tensor(argument, visit);
    }
}

/// The defined tensors in an argument or a list of them, in order.
template <typename Arguments>
std::vector<TensorId> tensor_ids(const Arguments& arguments) {
    std::vector<TensorId> ids;
    for_each_tensor(arguments, [&](const TensorRef& tensor) { ids.push_back(tensor.id); });
    return ids;
}

}  // namespace graphstep
