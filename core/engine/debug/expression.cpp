#include "core/engine/debug/expression.h"

#include <spdlog/fmt/ranges.h>

#include "core/analysis/operands.h"
#include "core/base/sort_unique.h"
#include "core/engine/values/dispatch_state.h"

namespace graphstep {
namespace {

/// "result 1" is `result_1`, and "self, after" is `input_after`, since `self` is the user's module.
std::map<std::string, TensorAt> operand_names(const ExpressionScope& scope) {
    std::map<std::string, TensorAt> names;
    for (const Operand& operand : operands_of(scope.symbols, scope.run, scope.op)) {
        std::string name = operand.role.starts_with("self") ? "input" + operand.role.substr(4) : operand.role;
        std::erase_if(name, [](char letter) { return letter == ',' || letter == ']'; });
        std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '['; }, '_');
        names.emplace(name, TensorAt{operand.tensor, operand.position});
        if (operand.is_output) {
            names.emplace("result", TensorAt{operand.tensor, operand.position});
        }
    }
    return names;
}

UnknownName unknown_name(const std::string& name, const ExpressionScope& scope,
                         const std::map<std::string, TensorAt>& operands) {
    std::vector<std::string> known = scope.variables.locals(scope.op, scope.frame);
    std::ranges::transform(operands, std::back_inserter(known),
                           [](const auto& entry) { return entry.first; });
    std::ranges::transform(scope.given, std::back_inserter(known),
                           [](const auto& entry) { return entry.first; });
    sort_unique(known);
    return UnknownName{
        fmt::format("{} is no tensor at op {}; there are {}, and the model's weights and inputs", name,
                    scope.op, fmt::join(known, ", "))};
}

}  // namespace

ExpressionValue evaluate_expression(ExpressionEvaluator& evaluator, const std::string& expression,
                                    const ExpressionScope& scope) {
    const std::map<std::string, TensorAt> operands = operand_names(scope);
    std::map<std::string, at::Tensor> tensors;
    std::vector<std::pair<std::string, TensorAt>> wanted;
    const auto want = [&](const std::string& name) {
        if (scope.given.contains(name)) {
            tensors.emplace(name, scope.given.at(name));
        } else if (const std::optional<TensorAt> variable =
                       scope.variables.find(name, scope.op, scope.frame)) {
            wanted.emplace_back(name, *variable);
        } else if (operands.contains(name)) {
            wanted.emplace_back(name, operands.at(name));
        } else {
            return false;
        }
        return true;
    };
    for (const std::vector<std::string>& candidates : evaluator.names_in(expression)) {
        if (std::ranges::none_of(candidates, want)) {
            throw unknown_name(candidates.back() == "self" ? candidates.front() : candidates.back(), scope,
                               operands);
        }
    }
    std::ranges::stable_sort(wanted, {}, [](const auto& entry) { return entry.second.position; });
    for (const auto& [name, where] : wanted) {
        const at::Tensor values = scope.read(where);
        if (!values.defined()) {
            throw UnknownName(name + " has no value at this point of the replay");
        }
        tensors.emplace(name, values);
    }
    // On the host, a bad index is an error and no sticky fault. And no expression can change the replay.
    for (auto& [name, values] : tensors) {
        const DirectDispatch direct;
        values = values.is_cuda() ? values.cpu() : values.clone();
    }
    return evaluator.evaluate(expression, tensors);
}

}  // namespace graphstep
