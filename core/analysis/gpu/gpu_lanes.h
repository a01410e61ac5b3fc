#pragma once

#include <optional>

#include "core/trace/capture.h"
#include "core/trace/timeline.h"

namespace graphstep {

/// What CUPTI timed of one execution: the host's launch calls, and under them each stream. Nothing if it
/// timed none.
std::optional<Lane> gpu_lane(const Capture& capture, Execution execution);

}  // namespace graphstep
