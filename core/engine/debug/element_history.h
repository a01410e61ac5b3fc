#pragma once

#include "core/engine/debug/debugger.h"

namespace graphstep {

/// Every write to one element of the query's tensor, through whatever view: in the query's replay or, for
/// state that lasts, in all of them.
ElementHistory element_history(Debugger& debugger, const TensorQuery& query,
                               const std::vector<std::int64_t>& index, const ReportProgress& progress);

}  // namespace graphstep
