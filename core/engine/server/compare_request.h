#pragma once

#include "core/engine/compare/replay_comparison.h"
#include "core/engine/replay/open_capture.h"
#include "core/protocol/requests.h"

namespace graphstep {

/// Replays both captures on the left one's inputs and random numbers, where they fit, and compares the
/// values.
ValueComparison compare_captures(OpenCapture& left, OpenCapture& right, const CompareRequest& request,
                                 const ReportProgress& progress);

}  // namespace graphstep
