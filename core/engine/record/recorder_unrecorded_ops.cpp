// The ops inside a custom op's kernel or at a debugger's prompt are no part of the run, but may need the
// host.

#include <torch/version.h>

#include "core/engine/record/recorder.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

/// As much of an argument as the op table asks about. Its tensors go into `scratch`.
Argument sketch_argument(const c10::IValue& value, const StorageRegistry& registry, Run& scratch) {
    if (value.isTensor() && value.toTensor().defined()) {
        const at::Tensor& tensor = value.toTensor();
        const auto id = static_cast<TensorId>(scratch.tensors.size());
        scratch.storages.push_back({.opaque = is_opaque(tensor)});
        scratch.tensors.push_back(
            {.storage = id,
             .dtype = std::string(dtype_name(tensor.scalar_type())),
             .sizes = tensor.is_nested() ? Argument::Integers() : tensor.sizes().vec()});
        return {TensorRef{.id = id,
                          .on_host = registry.placement_of(tensor) == Placement::host,
                          .uncoalesced = is_uncoalesced(tensor)}};
    }
    if (value.isList()) {
        Argument::List list;
        for (const c10::IValue& element : value.toListRef()) {
            list.push_back(sketch_argument(element, registry, scratch));
        }
        return {std::move(list)};
    }
    return value.isBool()     ? Argument{value.toBool()}
           : value.isInt()    ? Argument{value.toInt()}
           : value.isDouble() ? Argument{value.toDouble()}
                              : Argument();
}

}  // namespace

bool Recorder::needs_host(const OperatorInfo& info, std::span<const c10::IValue> arguments) const {
    if (facts_of(info.description).hazards.empty()) {
        return false;
    }
    Run scratch;
    Op op;
    for (const c10::IValue& argument : arguments) {
        op.arguments.push_back(sketch_argument(argument, context_.storages, scratch));
    }
    return hazard_of({info.description, scratch, op}, torch_release(TORCH_VERSION)) != nullptr;
}

// Only a kernel written in Python counts: one in C++ has a CUDA version of its own, which may not read.
void Recorder::watch_inside_kernel(const OperatorInfo& info, std::span<const c10::IValue> arguments) {
    if (info.transfers || hints.reads_on_cpu_only || context_.call_sites == nullptr ||
        !needs_host(info, arguments)) {
        return;
    }
    const Op& custom = recording_.run.ops.back();
    if (const StackId stack = context_.call_sites->current().stack; stack != custom.stack) {
        const std::string_view name = info.description.short_name();
        add_event(HostEventKind::read,
                  fmt::format("{} inside {}", name == "_local_scalar_dense" ? "item()" : name,
                              context_.symbols.operators[custom.operator_id].name),
                  {}, stack);
    }
}

}  // namespace graphstep
