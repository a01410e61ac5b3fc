#pragma once

#include "core/rules/sync_sites.h"

namespace graphstep {

/// Traces each difference between runs to its cause. Those that a hazard site explains are added to
/// it; the others are reported as `host-control`, `frozen-value`, `dynamic-shape` or `lazy-setup`.
/// `stale_state` is the finding to fold changed shapes of state under, if there is one.
void explain_differences(RuleContext& context, std::vector<SyncSite>& sites, Finding* stale_state);

}  // namespace graphstep
