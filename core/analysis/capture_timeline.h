#pragma once

#include "core/analysis/outline.h"
#include "core/trace/capture.h"
#include "core/trace/timeline.h"

namespace graphstep {

/// The measured times of one run, whose outline this is, above those of its replay if it has one.
Timeline capture_timeline(const Capture& capture, int run, const Outline& outline);

}  // namespace graphstep
