#pragma once

#include "core/engine/debug/debugger.h"

namespace graphstep {

/// Serves `graphstep replay`, to the last of the scenario's replays. docs/protocol.md gives the parameters
/// and the result.
Json replay_to_file(Debugger& debugger, const Json& parameters, const ReportProgress& progress);

}  // namespace graphstep
