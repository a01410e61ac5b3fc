#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Adds `TensorWatch`, with which a prepared model sees that its weights have moved.
void define_tensor_watch(pybind11::module_& module);

}  // namespace graphstep
