#pragma once

#include "core/analysis/outline.h"
#include "core/analysis/streams/stream_analysis.h"
#include "core/timeline/timeline.h"

namespace graphstep {

/// A section for each way in which the main run was timed: whatever was measured without probes, the
/// schedule simulated if it was not among those, and last the recorded call.
Timeline capture_timeline(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis);

}  // namespace graphstep
