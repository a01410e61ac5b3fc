#pragma once

#include <filesystem>
#include <map>

#include "core/engine/replay/replayer.h"
#include "core/engine/values/progress.h"
#include "core/log/capture_file.h"

namespace graphstep {

/// A capture file that the engine replays from.
class OpenCapture {
public:
    /// Reads the saved state too, and puts the capture's settings in force. Throws `InputError` if the file
    /// cannot be replayed.
    OpenCapture(const std::filesystem::path& path, const ReportProgress& progress);

    const Capture& capture() const { return capture_; }
    const Symbols& symbols() const { return capture_.symbols; }
    const Run& run() const { return capture_.main(); }
    /// At the first op, with the state saved at capture.
    const Replayer& start() const { return start_; }

    /// For the ops of any run.
    const ReplayPlan& plan_of(int run);
    /// What the file holds for a storage of any run, read once. Empty if it holds nothing.
    Memory saved_memory(const Storage& storage);
    std::vector<c10::IValue> saved_objects(int run);
    std::vector<at::Tensor> saved_generators(int run);

private:
    CaptureReader reader_;
    Capture capture_;
    std::map<int, ReplayPlan> plans_;
    Replayer start_;
    std::map<std::pair<std::int64_t, std::string>, Memory> loaded_;
};

}  // namespace graphstep
