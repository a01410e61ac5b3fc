#include "core/analysis/op_errors.h"

#include <algorithm>

namespace graphstep {

std::vector<double> errors_by_op(const ValueComparison& values, const RunDiff& diff) {
    auto end = static_cast<OpId>(diff.partners.size());
    if (!values.interruption.empty()) {
        end = std::max(values.interrupted_op, 0);
    }
    const auto parting = std::ranges::find(diff.hunks, Hunk::Kind::structure, &Hunk::kind);
    if (diff.left.capture == diff.right.capture && parting != diff.hunks.end()) {
        end = std::min(end, parting->left.first);
    }
    std::vector<double> errors(diff.partners.size(), not_measured);
    for (OpId op = 0; op < end; ++op) {
        if (diff.partners[op] != no_id && !produced_tensors(diff.left.run(), diff.left.op(op)).empty()) {
            errors[op] = 0;
        }
    }
    for (const OpError& error : values.ops) {
        errors.at(error.op) = error.difference;
    }
    return errors;
}

}  // namespace graphstep
