#pragma once

#include "core/timeline/timeline.h"

namespace graphstep {

/// Marks the chain that leads to a trace's last GPU work, going back by whatever held each step up the
/// longest. It needs the arrows. docs/timeline.md gives the rules.
void mark_critical_path(Timeline& timeline, SectionId section);

}  // namespace graphstep
