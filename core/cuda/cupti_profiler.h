#pragma once

#include "core/gpu/gpu.h"

namespace graphstep {

/// Only where a GPU is known to exist: without a driver, some releases of CUPTI crash.
std::unique_ptr<Profiler> start_cupti_profiler();

}  // namespace graphstep
