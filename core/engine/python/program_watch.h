#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Adds what `graphstep run` needs inside a program: graph captures and output watches.
void define_program_watch(pybind11::module_& module);

}  // namespace graphstep
