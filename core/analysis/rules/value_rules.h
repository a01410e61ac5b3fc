#pragma once

#include "core/analysis/rules/inquiry.h"

namespace graphstep {

/// Reports `non-finite`.
void report_non_finite(Inquiry& inquiry);
/// Reports `numeric-mismatch` or, if another error explains the wrong numbers, adds them to that one.
void report_mismatch(Inquiry& inquiry);
/// Reports `device-rng` and `not-checked`.
void report_notes(Inquiry& inquiry);

}  // namespace graphstep
