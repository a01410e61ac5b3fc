#pragma once

#include "core/engine/debug/debugger.h"
#include "core/protocol/search_messages.h"

// Each throws `ReplayFailure` if an op fails before there is an answer.
namespace graphstep {

Stop run_to_breakpoint(Debugger& debugger, const BreakpointSearch& search, const ReportProgress& progress);

/// From the start of the first replay.
Stop run_to_first_nan(Debugger& debugger, const ReportProgress& progress);

/// `tolerance` is a fraction of the reference tensor's largest magnitude. Without one, each dtype is allowed
/// what a kernel's rounding can explain.
Stop run_to_first_mismatch(Debugger& debugger, std::optional<double> tolerance,
                           const ReportProgress& progress);
/// What that does where the reference is `ReferenceKind::eager`.
Stop run_to_first_kernel_unlike_eager(Debugger& debugger, std::optional<double> tolerance,
                                      const ReportProgress& progress);

}  // namespace graphstep
