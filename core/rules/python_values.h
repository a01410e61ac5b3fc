#pragma once

#include "core/rules/rule_context.h"

namespace graphstep {

/// Reports counters and random numbers on the host that can steer the call, although the runs all looked
/// alike. It says nothing if another finding has shown the runs to differ.
void report_python_values(RuleContext& context);

/// Reports what only `prepare` looks for: `reseeded-generator`, and `frozen-value` for a result that is no
/// tensor.
void report_prepared_call(RuleContext& context);

}  // namespace graphstep
