#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Adds what `graphstep run` needs inside a program: graph captures, output watches and emulation.
void define_program_watch(pybind11::module_& module);

}  // namespace graphstep
