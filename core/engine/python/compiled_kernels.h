#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Adds the means to launch compiled kernels as operators, and to collect their out-of-bounds accesses.
void define_compiled_kernels(pybind11::module_& module);

}  // namespace graphstep
