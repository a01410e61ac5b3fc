#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Adds the means to install the virtual GPU's kernels, and to ask it what it could not do.
void define_compiled_kernels(pybind11::module_& module);

}  // namespace graphstep
