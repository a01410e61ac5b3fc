#pragma once

#include "core/engine/debug/debugger.h"
#include "core/protocol/framing.h"

namespace graphstep {

/// Answers a request that needs an open capture, under the scenario that it carries. `imports` are the
/// modules that were imported for the capture.
Message answer_debug_request(Debugger& debugger, const std::string& kind, const Json& parameters,
                             const std::vector<std::string>& imports, const ReportProgress& progress);

}  // namespace graphstep
