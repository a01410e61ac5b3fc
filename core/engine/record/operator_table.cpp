#include "core/engine/record/operator_table.h"

#include <span>

#include "core/engine/record/kernel_table.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

std::optional<Named::Kind> enumeration_of(const c10::Argument& argument) {
    const c10::Type* type = argument.real_type().get();
    if (const auto* optional = type->castRaw<c10::OptionalType>()) {
        type = optional->getElementType().get();
    }
    switch (type->kind()) {
        case c10::TypeKind::ScalarTypeType:
            return Named::Kind::dtype;
        case c10::TypeKind::LayoutType:
            return Named::Kind::layout;
        case c10::TypeKind::MemoryFormatType:
            return Named::Kind::memory_format;
        default:
            return std::nullopt;
    }
}

bool becomes_collective(const c10::OperatorHandle& handle) {
    const std::string& name = handle.operator_name().name;
    return name.starts_with("_c10d_functional") || name.starts_with("_dtensor::") ||
           (name.starts_with("c10d::") && handle.hasKernelForDispatchKey(c10::DispatchKey::BackendSelect));
}

/// What a functorch transform makes of an op is dispatched afresh.
constexpr c10::DispatchKeySet rewriting_keys{c10::DispatchKey::Functionalize,
                                             c10::DispatchKey::FuncTorchDynamicLayerBackMode};

bool is_subclass(const c10::IValue& value) {
    if (value.isTensor()) {
        return value.toTensor().unsafeGetTensorImpl()->is_python_dispatch();
    }
    return value.isList() && std::ranges::any_of(value.toListRef(), is_subclass);
}

OperatorInfo describe_kernel(const Operator& called) {
    OperatorInfo info{.description = called, .built_in = true};
    for (const KernelParameter& parameter : called.kernel->parameters) {
        info.parameters.push_back({.read = parameter.is_read, .written = parameter.is_written});
    }
    info.parameters.resize(called.parameters.size());
    return info;
}

}  // namespace

OperatorInfo describe_operator(const c10::OperatorHandle& handle) {
    if (const Operator* kernel = kernel_behind(handle)) {
        return describe_kernel(*kernel);
    }
    const c10::FunctionSchema& schema = handle.schema();
    OperatorInfo info{.description = {schema.name(), schema.overload_name()},
                      .results = schema.returns().size()};
    const OpFacts& facts = facts_of(info.description);
    info.ignored = schema.name().starts_with("profiler::") || schema.name() == "aten::record_stream" ||
                   becomes_collective(handle);
    const bool collective = is_collective(info.description);
    info.composite =
        handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
        !handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd) &&
        !handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutogradNonFunctional);
    info.built_in = schema.name().starts_with("aten::") || schema.name().starts_with("prims::") || collective;
    info.allocates = facts.allocates;
    info.host_result = facts.host_result;
    info.rearranges =
        (handle.hasTag(at::Tag::inplace_view) || schema.name() == "aten::set_") && !facts.allocates;
    info.aliases = info.rearranges || schema.name() == "aten::_unsafe_view" ||
                   std::ranges::any_of(schema.returns(), [](const c10::Argument& result) {
                       return result.alias_info() != nullptr && !result.alias_info()->isWrite();
                   });
    info.lifts = schema.name() == "aten::lift_fresh";
    info.transfers = schema.name() == "aten::_to_copy" || schema.name() == "aten::copy_";
    info.may_be_random = !info.built_in || handle.hasTag(at::Tag::nondeterministic_seeded);

    for (const c10::Argument& argument : schema.arguments()) {
        const bool hidden = lists(facts.hidden_writes, argument.name());
        const bool is_unread = argument.is_out() || lists(facts.unread_parameters, argument.name()) ||
                               ((facts.ignores_self || collective) && info.parameters.empty());
        const bool declared =
            argument.alias_info() != nullptr && argument.alias_info()->isWrite() && !info.rearranges;
        info.parameters.push_back({.read = !is_unread,
                                   .written = declared || (hidden && facts.hidden_writes_if.empty()),
                                   .written_if_flag = hidden && !facts.hidden_writes_if.empty(),
                                   .origin = collective && argument.name() == "received"
                                                 ? StorageOrigin::received
                                                 : StorageOrigin::state,
                                   .enumeration = enumeration_of(argument)});
        info.description.parameters.push_back(argument.name());
    }
    info.dropout_rate = info.built_in ? info.description.parameter("dropout_p") : no_id;
    info.hidden_write_flag = info.description.parameter(facts.hidden_writes_if);
    return info;
}

bool runs_whole(const OperatorInfo& info, const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                const torch::jit::Stack& stack) {
    if (info.ignored || below.has_any(rewriting_keys)) {
        return false;
    }
    // Where Python's key lies below ours, what __torch_dispatch__ does is hidden. Under a mode the op is then
    // taken as it is; a subclass's cannot be.
    if (below.has(c10::DispatchKey::Python)) {
        return std::ranges::none_of(std::span(stack).last(info.parameters.size()), is_subclass);
    }
    const c10::DispatchKey backend = below.remove(c10::DispatchKey::BackendSelect).highestPriorityTypeId();
    return !info.composite ||
           (backend != c10::DispatchKey::Undefined && handle.hasKernelForDispatchKey(backend));
}

OperatorInfo& OperatorTable::operator[](const c10::OperatorHandle& handle) {
    const c10::OperatorName& name = handle.operator_name();
    std::unique_ptr<OperatorInfo>& known = known_[&name];
    OperatorInfo& info = known ? *known : *(known = std::make_unique<OperatorInfo>());
    // A custom operator can be removed, and another be defined at its address.
    if (!info.built_in &&
        (info.description.name != name.name || info.description.overload != name.overload_name)) {
        info = describe_operator(handle);
    }
    return info;
}

}  // namespace graphstep
