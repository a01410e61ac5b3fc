#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Adds the classes with which Python checks a model in its own process, and launches the capture.
void define_checks(pybind11::module_& module);

}  // namespace graphstep
