#pragma once

#include "core/analysis/section_builder.h"

namespace graphstep {

/// Adds what CUPTI timed of one execution: the host's launch calls, and under them each stream. False if it
/// timed none.
bool add_gpu_section(Timeline& timeline, const Capture& capture, const StreamAnalysis& analysis,
                     Execution execution);

}  // namespace graphstep
