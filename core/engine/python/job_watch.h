#pragma once

#include <pybind11/pybind11.h>

namespace graphstep {

/// Adds what watches a rank of a distributed job.
void define_job_watch(pybind11::module_& module);

}  // namespace graphstep
