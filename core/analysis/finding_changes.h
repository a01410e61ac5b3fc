#pragma once

#include <vector>

#include "core/trace/capture.h"

namespace graphstep {

/// How the findings of one check relate to those of the check before it.
struct FindingChanges {
    /// By finding of the later check: whether the earlier one had it too.
    std::vector<bool> remains;
    /// Errors and warnings of the earlier check that are gone.
    std::vector<Finding> fixed;
};

/// Findings are matched by rule, function and the text of their line, since an edit moves line numbers. A
/// check that failed may not have got as far as an earlier finding, so only earlier failures can then count
/// as fixed.
FindingChanges compare_findings(const Capture& earlier, const Capture& later);

}  // namespace graphstep
