#pragma once

#include <memory>

#include "core/engine/debug/expression.h"
#include "core/engine/session/program.h"

namespace graphstep {

/// What the engine needs from the interpreter that it lives in.
class Interpreter {
public:
    virtual ~Interpreter() = default;
    /// Only the versions of Python and PyTorch are filled in.
    virtual Environment versions() = 0;
    virtual std::unique_ptr<Program> new_program() = 0;
    virtual ExpressionEvaluator& expressions() = 0;
    /// A module's name or a .py file. Throws `InputError` if that fails.
    virtual void import(const std::string& module) = 0;
};

/// Answers requests from the descriptor `input` on `output` until the client closes its end.
void serve(Interpreter& interpreter, int input, int output);

}  // namespace graphstep
