#pragma once

#include "core/analysis/outline.h"
#include "core/analysis/streams/stream_analysis.h"
#include "core/timeline/timeline.h"

namespace graphstep {

/// A section for each way in which the main run was timed: the eager calls, then the replays, and last the
/// schedule simulated if it was not among those.
Timeline capture_timeline(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis);
/// The recorded call alone, in a section with no name. Only in it did the ranks wait for each other.
Timeline recorded_call_timeline(const Capture& capture);

}  // namespace graphstep
