#pragma once

#include "core/rules/rule_context.h"

namespace graphstep {

/// Reports `non-finite`.
void report_non_finite(RuleContext& context);
/// Reports `numeric-mismatch` or, if another error explains the wrong numbers, adds them to that one.
void report_mismatch(RuleContext& context);
/// Reports `device-rng` and `not-checked`.
void report_bad_accesses(RuleContext& context);
void report_notes(RuleContext& context);

}  // namespace graphstep
