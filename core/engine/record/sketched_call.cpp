#include "core/engine/record/sketched_call.h"

#include <torch/version.h>

#include "core/engine/values/memory.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

/// Its tensors go into `scratch`.
Argument sketch_argument(const c10::IValue& value, const std::function<bool(const at::Tensor&)>& is_on_host,
                         Run& scratch) {
    if (value.isTensor() && value.toTensor().defined()) {
        const at::Tensor& tensor = value.toTensor();
        const auto id = static_cast<TensorId>(scratch.tensors.size());
        scratch.storages.push_back({.opaque = is_opaque(tensor)});
        scratch.tensors.push_back(
            {.storage = id,
             .dtype = std::string(dtype_name(tensor.scalar_type())),
             .sizes = tensor.is_nested() ? Argument::Integers() : tensor.sizes().vec()});
        return {TensorRef{.id = id, .on_host = is_on_host(tensor), .uncoalesced = is_uncoalesced(tensor)}};
    }
    if (value.isList()) {
        Argument::List list;
        for (const c10::IValue& element : value.toListRef()) {
            list.push_back(sketch_argument(element, is_on_host, scratch));
        }
        return {std::move(list)};
    }
    return value.isBool()     ? Argument{value.toBool()}
           : value.isInt()    ? Argument{value.toInt()}
           : value.isDouble() ? Argument{value.toDouble()}
                              : Argument();
}

}  // namespace

SketchedCall::SketchedCall(const Operator& called, std::span<const c10::IValue> arguments,
                           const std::function<bool(const at::Tensor&)>& is_on_host)
    : called_(called) {
    for (const c10::IValue& argument : arguments) {
        op_.arguments.push_back(sketch_argument(argument, is_on_host, run_));
    }
}

bool SketchedCall::waits_for_device() const {
    return sync_cause_of(call(), torch_release(TORCH_VERSION)) != nullptr;
}

bool may_wait(const OpFacts& facts, std::span<const c10::IValue> arguments) {
    if (facts.sync_causes.empty() ||
        !std::ranges::all_of(facts.sync_causes, &SyncCause::needs_sparse_operand)) {
        return !facts.sync_causes.empty();
    }
    return has_opaque(arguments);
}

}  // namespace graphstep
