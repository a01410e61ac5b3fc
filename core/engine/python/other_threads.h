#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Noticing that a recorded call hands its tensors to another thread, whose ops are not recorded.
void define_other_threads(pybind11::module_& module);

}  // namespace graphstep
