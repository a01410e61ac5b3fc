#pragma once

#include "core/analysis/diff/run_diff.h"
#include "core/export/table.h"
#include "core/timeline/kernel_diff.h"
#include "core/trace/json.h"

namespace graphstep {

Table kernel_diff_table(const KernelDiff& diff, const std::string& left_name, const std::string& right_name);
/// The fields are a public interface.
Json kernel_diff_json(const KernelDiff& diff, const std::string& left_name, const std::string& right_name);
/// "Different: 3 kernels ran a different number of times."
std::string kernel_diff_verdict(const KernelDiff& diff);

/// A row for each change of ops, shapes or constants.
Table run_diff_table(const RunDiff& diff, const std::string& left_name, const std::string& right_name);

}  // namespace graphstep
