#pragma once

#include "core/rules/sync_sites.h"

namespace graphstep {

/// The outermost submodules that no error touches and whose shapes cannot change, largest first.
std::vector<ReplayablePart> find_replayable_parts(const RuleContext& context,
                                                  const std::vector<SyncSite>& sites);

}  // namespace graphstep
