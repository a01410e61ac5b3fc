#pragma once

#include <filesystem>
#include <functional>

#include "core/engine/check/program.h"
#include "core/engine/compare/replay_comparison.h"

namespace graphstep {

struct CheckHooks {
    ReportProgress on_progress;
    /// Called on another thread once the capture of a crashed or hung model is saved. The process then ends.
    std::function<void()> on_rescued;
};

/// Warms a model up, captures it, retraces it beside the replay, judges the result and writes it to
/// `file`, which must exist and be empty. The model is left as it was found.
void check(Program& program, const CheckOptions& options, const Environment& environment,
           const std::filesystem::path& file, const CheckHooks& hooks);

}  // namespace graphstep
