#pragma once

#include "core/engine/debug/debugger.h"

// Launches of a capture's CUDA graph for their own sake, as when a fault is being looked for.
namespace graphstep {

Json list_nodes(Debugger& debugger, const Json& parameters, const ReportProgress& progress);
void launch_nodes(Debugger& debugger, const Json& parameters, const ReportProgress& progress);

}  // namespace graphstep
