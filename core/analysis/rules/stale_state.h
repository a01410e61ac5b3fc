#pragma once

#include "core/analysis/rules/inquiry.h"

namespace graphstep {

/// Reports `stale-state`, and returns the first such finding or null.
Finding* report_stale_state(Inquiry& inquiry);

/// By storage, whether its values at the end of the run depend on the values of an input.
std::vector<bool> derived_from_inputs(const Run& run);

}  // namespace graphstep
