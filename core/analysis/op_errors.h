#pragma once

#include "core/analysis/diff/run_diff.h"

namespace graphstep {

/// By op of the left run, its relative error, or `not_measured` if it was not compared. Within one capture,
/// the comparison ends at the first op that the runs do not share.
std::vector<double> errors_by_op(const ValueComparison& values, const RunDiff& diff);

}  // namespace graphstep
