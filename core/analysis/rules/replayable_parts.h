#pragma once

#include "core/analysis/rules/hazard_sites.h"

namespace graphstep {

/// The outermost submodules that no error touches and whose shapes cannot change, largest first.
std::vector<ReplayablePart> find_replayable_parts(const Inquiry& inquiry,
                                                  const std::vector<HazardSite>& sites);

}  // namespace graphstep
