#include "core/engine/python/python_expressions.h"

#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "core/engine/python/python_program.h"

namespace graphstep {
namespace {

pybind11::object expression_function(const char* name) {
    return pybind11::module_::import("graphstep._expressions").attr(name);
}

}  // namespace

std::vector<std::vector<std::string>> PythonExpressions::names_in(const std::string& expression) {
    return in_python([&] {
        return expression_function("names_in")(to_python(expression))
            .cast<std::vector<std::vector<std::string>>>();
    });
}

ExpressionValue PythonExpressions::evaluate(const std::string& expression,
                                            const std::map<std::string, at::Tensor>& tensors) {
    return in_python([&] {
        const pybind11::tuple value = expression_function("evaluate")(to_python(expression), tensors);
        return ExpressionValue{from_python(value[0]),
                               value[1].is_none() ? at::Tensor() : value[1].cast<at::Tensor>(),
                               value[2].cast<bool>()};
    });
}

}  // namespace graphstep
