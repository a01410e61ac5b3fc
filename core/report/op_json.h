#pragma once

#include "core/trace/json.h"

namespace graphstep {

/// Calls `take` with each op of the main run, as `graphstep info --ops` lists it.
void each_op_json(const Capture& capture, const std::function<void(const Json&)>& take);

}  // namespace graphstep
