#pragma once

#include "core/engine/server/open_capture.h"
#include "core/trace/json.h"

namespace graphstep {

/// Serves `graphstep replay`. docs/protocol.md gives the parameters and the result.
Json replay_to_file(const OpenCapture& open, const Json& parameters, const ReportProgress& progress);

}  // namespace graphstep
