#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Recording the threads to which a call hands work, and noticing any other that uses its tensors.
void define_other_threads(pybind11::module_& module);

}  // namespace graphstep
