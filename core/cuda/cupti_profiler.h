#pragma once

#include "core/gpu/gpu.h"

namespace graphstep {

/// Call it only if there is a GPU: without a driver, some releases of CUPTI crash.
std::unique_ptr<Profiler> start_cupti_profiler();

}  // namespace graphstep
