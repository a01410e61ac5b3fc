#pragma once

#include "core/analysis/outline.h"
#include "core/analysis/streams/stream_analysis.h"
#include "core/trace/timeline.h"

namespace graphstep {

/// The main run's lanes: whatever was measured without probes, the schedule simulated if it was not among
/// those, and last the recorded call.
Timeline capture_timeline(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis);

}  // namespace graphstep
