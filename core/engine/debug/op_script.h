#pragma once

#include "core/engine/debug/debugger.h"

namespace graphstep {

/// Writes a Python script that needs only PyTorch: it holds the op's operands as they are at
/// `replay_position`, calls the op, and compares the results with the replay's. `imports` register custom
/// ops.
void write_op_script(Debugger& debugger, ReplayPosition replay_position,
                     const std::vector<std::string>& imports, const std::filesystem::path& staged,
                     const ReportProgress& progress);

}  // namespace graphstep
