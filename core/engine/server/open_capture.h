#pragma once

#include <filesystem>
#include <functional>

#include "core/engine/compare/replay_comparison.h"
#include "core/engine/replay/stepper.h"
#include "core/io/capture_file.h"

namespace graphstep {

/// A capture file that the engine replays from.
class OpenCapture {
public:
    /// Reads the saved state too. Throws `InputError` if the file cannot be replayed.
    OpenCapture(const std::filesystem::path& path, const ReportProgress& progress);

    const Capture& capture() const { return capture_; }
    const Run& run() const { return capture_.main(); }
    /// At the first op, with the state saved at capture.
    const Replayer& start() const { return start_; }

    /// The replay after `position` ops.
    const Replayer& seek(OpId position, const ReportProgress& progress);

private:
    CaptureReader reader_;
    Capture capture_;
    ReplayPlan plan_;
    Replayer start_;
    Stepper stepper_;
};

}  // namespace graphstep
