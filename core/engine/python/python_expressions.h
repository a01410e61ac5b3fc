#pragma once

#include "core/engine/debug/expression.h"

namespace graphstep {

/// Evaluates with `graphstep._expressions`.
class PythonExpressions : public ExpressionEvaluator {
public:
    std::vector<std::vector<std::string>> names_in(const std::string& expression) override;
    ExpressionValue evaluate(const std::string& expression,
                             const std::map<std::string, at::Tensor>& tensors) override;
};

}  // namespace graphstep
