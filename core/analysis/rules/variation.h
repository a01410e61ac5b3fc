#pragma once

#include "core/analysis/rules/hazard_sites.h"

namespace graphstep {

/// Traces each difference between runs to its cause. Those that a hazard site explains are added to
/// it; the others are reported as `host-control`, `frozen-value`, `dynamic-shape` or `lazy-setup`.
/// `stale_state` is the finding to fold changed shapes of state under, if there is one.
void explain_differences(Inquiry& inquiry, std::vector<HazardSite>& sites, Finding* stale_state);

}  // namespace graphstep
