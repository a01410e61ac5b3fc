#pragma once

#include "core/analysis/outline.h"
#include "core/analysis/streams/stream_analysis.h"
#include "core/timeline/timeline.h"

namespace graphstep {

/// A section for each way in which the main run was timed: the eager calls, then the replays, and last the
/// schedule simulated if it was not among those.
Timeline capture_timeline(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis);
/// A timeline of the recorded call alone. Ranks are compared on it, since replays do not wait for other
/// ranks.
Timeline recorded_call_timeline(const Capture& capture);

}  // namespace graphstep
