#pragma once

#include "core/log/event.h"
#include "core/rules/rule_context.h"

namespace graphstep {

/// Gives a `not-checked` warning for each thing that was not recorded, and a note for inputs that could not
/// be varied. Returns the groups of events that are incomplete.
EventGroups report_gaps(RuleContext& context);

}  // namespace graphstep
