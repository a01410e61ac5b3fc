#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// The part of python/graphstep/_guards that runs before every replay, or needs the interpreter's insides.
void define_guards(pybind11::module_& module);

}  // namespace graphstep
