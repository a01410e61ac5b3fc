#include "core/engine/record/operator_table.h"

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

OperatorInfo describe(const c10::OperatorHandle& handle) {
    const c10::FunctionSchema& schema = handle.schema();
    OperatorInfo info{.description = {schema.name(), schema.overload_name()},
                      .results = schema.returns().size()};
    const OpFacts& facts = facts_of(info.description);
    info.ignored = schema.name().starts_with("profiler::") || schema.name() == "aten::record_stream";
    info.composite =
        handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
        !handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd) &&
        !handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutogradNonFunctional);
    info.built_in = schema.name().starts_with("aten::") || schema.name().starts_with("prims::");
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
        const bool hidden =
            std::ranges::find(facts.hidden_writes, argument.name()) != facts.hidden_writes.end();
        const bool declared =
            argument.alias_info() != nullptr && argument.alias_info()->isWrite() && !info.rearranges;
        info.parameters.push_back(
            {.read = !argument.is_out() && !(facts.ignores_self && info.parameters.empty()),
             .written = declared || (hidden && facts.hidden_writes_if.empty()),
             .written_if_flag = hidden && !facts.hidden_writes_if.empty(),
             .enumeration = enumeration_of(argument)});
        info.description.parameters.push_back(argument.name());
    }
    info.dropout_rate = info.built_in ? info.description.parameter("dropout_p") : no_id;
    info.hidden_write_flag = info.description.parameter(facts.hidden_writes_if);
    return info;
}

}  // namespace

OperatorInfo& OperatorTable::operator[](const c10::OperatorHandle& handle) {
    const c10::OperatorName& name = handle.operator_name();
    std::unique_ptr<OperatorInfo>& known = known_[&name];
    OperatorInfo& info = known ? *known : *(known = std::make_unique<OperatorInfo>());
    // A custom operator can be removed, and another be defined at its address.
    if (!info.built_in &&
        (info.description.name != name.name || info.description.overload != name.overload_name)) {
        info = describe(handle);
    }
    return info;
}

}  // namespace graphstep
