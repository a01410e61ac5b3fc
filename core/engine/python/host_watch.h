#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Adds the functions through which Python tells the recorder what no op shows.
void define_host_watch(pybind11::module_& module);

}  // namespace graphstep
