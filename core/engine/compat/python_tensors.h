#pragma once

#include <ATen/core/Tensor.h>
#include <Python.h>

// For files that need no more of PyTorch's Python binding, whose header is slow to compile.
namespace graphstep {

/// Undefined if the object is no tensor.
at::Tensor tensor_in(PyObject* object);

}  // namespace graphstep
