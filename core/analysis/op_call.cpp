#include "core/analysis/op_call.h"

#include <cmath>
#include <functional>
#include <numeric>

#include "core/base/overloaded.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

int count_device_masks(const Run& run, const Argument& indices) {
    int masks = 0;
    for_each_tensor(indices, [&](const TensorRef& index) {
        const std::string& dtype = run.tensors[index.id].dtype;
        masks += (dtype == "bool" || dtype == "uint8") && !index.on_host ? 1 : 0;
    });
    return masks;
}

/// A negative axis counts from the end. An axis that the tensor lacks has size 1.
std::int64_t size_along(const Tensor& tensor, std::int64_t axis) {
    const std::int64_t place = axis < 0 ? axis + std::ssize(tensor.sizes) : axis;
    return place >= 0 && place < std::ssize(tensor.sizes) ? tensor.sizes[place] : 1;
}

Json tensor_property(const OpCall& call, const TensorRef& reference, std::string_view property) {
    const Tensor& tensor = call.run.tensors[reference.id];
    if (property == "on_host" || property == "pinned" || property == "uncoalesced") {
        return property == "on_host"  ? reference.on_host
               : property == "pinned" ? reference.pinned
                                      : reference.uncoalesced;
    }
    if (property == "sparse") {
        // The other opaque tensors are nested ones, which have no sizes, and quantized ones.
        return call.run.storages[tensor.storage].opaque && !tensor.sizes.empty() &&
               !tensor.dtype.get().starts_with('q');
    }
    const auto* dim = call["dim"].as<std::int64_t>();
    const auto batch_end = tensor.sizes.end() - std::min<std::ptrdiff_t>(std::ssize(tensor.sizes), 2);
    const Json properties{
        {"dtype", tensor.dtype},
        {"sizes", tensor.sizes},
        {"numel", tensor.element_count()},
        {"rows", size_along(tensor, -2)},
        {"columns", size_along(tensor, -1)},
        {"batch", std::accumulate(tensor.sizes.begin(), batch_end, std::int64_t{1}, std::multiplies())},
        {"size_along_dim", size_along(tensor, dim != nullptr ? *dim : -1)}};
    return properties.at(property);
}

Json value_of_name(const OpCall& call, std::string_view name) {
    if (name.starts_with('\'')) {
        return name.substr(1, name.size() - 2);
    }
    if (name == "is_masked_fill") {
        return call.is_masked_fill();
    }
    const std::string_view parameter = name.substr(0, name.find('.'));
    if (name.ends_with(".device_masks")) {
        return count_device_masks(call.run, call[parameter]);
    }
    if (parameter != name) {
        const TensorRef* tensor = call.tensor(parameter);
        return tensor != nullptr ? tensor_property(call, *tensor, name.substr(parameter.size() + 1)) : Json();
    }
    return std::visit(
        Overloaded{[](std::monostate) { return Json(); },
                   [](const TensorRef& tensor) { return tensor.id == no_id ? Json() : Json(true); },
                   []<typename T>(const T& value) {
                       if constexpr (std::is_arithmetic_v<T> || std::same_as<T, InternedString>) {
                           return Json(value);
                       } else {
                           return Json(true);
                       }
                   }},
        call[parameter].value);
}

Json apply_operator(const Json& left, const std::string& operation, const Json& right) {
    if (operation == "and" || operation == "or") {
        return operation == "and" ? left == true && right == true : left == true || right == true;
    }
    if (operation == "==" || operation == "!=") {
        return (left == right) == (operation == "==");
    }
    const double first = left.is_number() ? left.get<double>() : std::nan("");
    const double second = right.is_number() ? right.get<double>() : std::nan("");
    const Json results{{">", first > second},
                       {">=", first >= second},
                       {"+", first + second},
                       {"*", first * second},
                       {"^", std::pow(first, second)}};
    return results.at(operation);
}

Json evaluate_expression(const OpCall& call, const Json& expression) {
    if (expression.is_string()) {
        return value_of_name(call, expression.get_ref<const std::string&>());
    }
    if (!expression.is_array()) {
        return expression;
    }
    Json value = evaluate_expression(call, expression.at(0));
    for (std::size_t place = 1; place < expression.size(); place += 2) {
        value = apply_operator(value, expression[place], evaluate_expression(call, expression.at(place + 1)));
    }
    return value;
}

}  // namespace

const Argument& OpCall::operator[](std::string_view parameter) const {
    static const Argument none;
    const int position = called.parameter(parameter);
    return position == no_id ? none : op.arguments[position];
}

const TensorRef* OpCall::tensor(std::string_view parameter) const {
    const auto* found = (*this)[parameter].as<TensorRef>();
    return found != nullptr && found->id != no_id ? found : nullptr;
}

bool OpCall::on_device(std::string_view parameter) const {
    bool found = false;
    for_each_tensor((*this)[parameter], [&](const TensorRef& tensor) { found |= !tensor.on_host; });
    return found;
}

bool OpCall::is_true(std::string_view parameter) const {
    return (*this)[parameter] == Argument{true};
}

bool OpCall::is_masked_fill() const {
    const TensorRef* values = tensor("values");
    return values != nullptr && values->on_host && run.tensors[values->id].element_count() == 1 &&
           !is_true("accumulate") && tensor_ids((*this)["indices"]).size() == 1 &&
           count_device_masks(run, (*this)["indices"]) == 1;
}

bool OpCall::meets(const Json& condition) const {
    return evaluate_expression(*this, condition) == true;
}

}  // namespace graphstep
