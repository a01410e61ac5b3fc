#include "core/engine/launch/out_variants.h"

#include <algorithm>
#include <span>

namespace graphstep {
namespace {

bool is_structured(const c10::OperatorHandle& handle) {
    // PyTorch gives each structured operator a kernel under this key, and lists a replaced kernel as
    // inactive.
    return handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutogradNonFunctional) &&
           handle.hasKernelForDispatchKey(c10::DispatchKey::CPU) &&
           handle.dumpState().find("CPU (inactive)") == std::string::npos;
}

bool adds_outputs(const c10::FunctionSchema& functional, const c10::FunctionSchema& out) {
    const std::span<const c10::Argument> given = functional.arguments(), all = out.arguments();
    const auto is_same = [](const c10::Argument& left, const c10::Argument& right) {
        return left.name() == right.name() && *left.type() == *right.type() && !right.is_out();
    };
    return all.size() == given.size() + functional.returns().size() &&
           std::ranges::equal(given, all.first(given.size()), is_same) &&
           std::ranges::all_of(all.subspan(given.size()), &c10::Argument::is_out);
}

}  // namespace

std::optional<c10::OperatorHandle> find_out_variant(const c10::OperatorHandle& functional) {
    if (functional.schema().is_mutable() || !is_structured(functional)) {
        return std::nullopt;
    }
    // ATen's operators are all there before any model runs.
    static const std::vector<c10::OperatorName> names = c10::Dispatcher::singleton().getAllOpNames();
    for (const c10::OperatorName& name : names) {
        if (name.name == functional.operator_name().name) {
            std::optional<c10::OperatorHandle> other = c10::Dispatcher::singleton().findSchema(name);
            if (other && other->hasKernelForDispatchKey(c10::DispatchKey::CPU) &&
                adds_outputs(functional.schema(), other->schema())) {
                return other;
            }
        }
    }
    return std::nullopt;
}

}  // namespace graphstep
