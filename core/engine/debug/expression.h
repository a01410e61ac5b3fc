#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>

#include "core/debugger/variables.h"

// The Python expressions that the user types. Nothing from a file ever gets here as code.
namespace graphstep {

struct ExpressionValue {
    /// As Python prints it.
    std::string text;
    /// Defined if the value is a tensor or a number.
    at::Tensor tensor;
    /// For a tensor, whether any element is.
    bool is_true = false;
};

/// The engine's Python. Both throw `InputError` with Python's own message.
class ExpressionEvaluator {
public:
    virtual ~ExpressionEvaluator() = default;
    /// For each name in it that is no module or builtin, what it may stand for, longest first:
    /// "self.fc.weight", "self.fc", "self".
    virtual std::vector<std::vector<std::string>> names_in(const std::string& expression) = 0;
    /// It is given copies of the tensors.
    virtual ExpressionValue evaluate(const std::string& expression,
                                     const std::map<std::string, at::Tensor>& tensors) = 0;
};

/// A name that stands for no tensor at this op, though it may at another.
class UnknownName : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Where an expression is evaluated.
struct ExpressionScope {
    const Symbols& symbols;
    const Run& run;
    const Variables& variables;
    OpId op = no_id;
    /// As `Variables::find` takes it.
    int frame = no_id;
    /// Undefined if the tensor has no value there. It is asked in order of position.
    std::function<at::Tensor(TensorAt)> read;
    /// These names come first.
    std::map<std::string, at::Tensor> given;
};

/// Throws `UnknownName` and `InputError`.
ExpressionValue evaluate_expression(ExpressionEvaluator& evaluator, const std::string& expression,
                                    const ExpressionScope& scope);

}  // namespace graphstep
