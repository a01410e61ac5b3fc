#pragma once

#include "core/trace/json.h"

namespace graphstep {

/// Tries the GPU and CUPTI, and says what works and why the rest does not.
Json examine_engine(const Environment& versions);

}  // namespace graphstep
