#pragma once

#include "core/analysis/rules/inquiry.h"

namespace graphstep {

/// Gives a `not-checked` warning for each thing that was not recorded, and a note for inputs that could not
/// be varied. Returns whether ops are missing, so that the replay cannot be expected to agree with the model.
bool report_gaps(Inquiry& inquiry);

/// Whether the finding keeps a capture without errors from being replayable.
inline bool is_gap(const Finding& finding) {
    return finding.rule == "not-checked" && finding.severity == Severity::warning;
}

}  // namespace graphstep
