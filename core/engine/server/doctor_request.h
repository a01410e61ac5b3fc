#pragma once

#include "core/protocol/requests.h"

namespace graphstep {

/// Tries the GPU and CUPTI, and says what works and why the rest does not.
DoctorResult examine_engine(const Environment& versions);

}  // namespace graphstep
