#pragma once

#include "core/engine/server/open_capture.h"

namespace graphstep {

/// Replays both captures on the left one's inputs and random numbers, where they fit, and compares the
/// values.
ValueComparison compare_captures(const OpenCapture& left, const OpenCapture& right,
                                 const ReportProgress& progress);

}  // namespace graphstep
