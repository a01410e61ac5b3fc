#include "core/trace/collective.h"

namespace graphstep {

bool is_collective(const Operator& called) {
    return called.name.starts_with(collective_namespace) &&
           std::string_view(called.name).substr(collective_namespace.size()).starts_with("::");
}

bool is_asynchronous_collective(const Operator& called) {
    return is_collective(called) && called.overload == asynchronous_overload;
}

std::optional<Collective> collective_of(const Symbols& symbols, const Op& op) {
    const Operator& called = symbols.operators[op.operator_id];
    if (!is_collective(called)) {
        return std::nullopt;
    }
    const auto argument = [&](std::string_view name) -> const Argument& {
        static const Argument none;
        const int position = called.parameter(name);
        return position != no_id && position < std::ssize(op.arguments) ? op.arguments[position] : none;
    };
    const auto value = [&]<typename T>(std::string_view name, const T& fallback) {
        const T* found = argument(name).as<T>();
        return found != nullptr ? *found : fallback;
    };
    return Collective{{.kind = called.name.substr(collective_namespace.size() + 2),
                       .group = value("group", InternedString()),
                       .ranks = value("ranks", Argument::Integers()),
                       .reduction = value("reduction", InternedString()),
                       .peer = static_cast<int>(value("peer", std::int64_t{no_id}))},
                      tensor_ids(argument("outputs")),
                      tensor_ids(argument("inputs")),
                      tensor_ids(argument("received"))};
}

}  // namespace graphstep
