#pragma once

#include "core/rules/rule_context.h"

namespace graphstep {

/// Reports `stale-state`, and returns the first such finding or null.
Finding* report_stale_state(RuleContext& context);

}  // namespace graphstep
