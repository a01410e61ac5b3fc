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
    /// Puts the capture's settings in force. `progress` must outlive it. All members throw `InputError` if
    /// the file cannot be replayed.
    OpenCapture(const std::filesystem::path& path, const ReportProgress& progress);

    const Capture& capture() const { return capture_; }
    const Symbols& symbols() const { return capture_.symbols; }
    const Run& run() const { return capture_.main(); }
    const ReplayPlan& plan() const { return plans_.at(capture_.main_run); }
    /// At the first op, with the state saved at capture, which is read when it is first asked for.
    const Replayer& start();

    /// One that a running program has kept since the file was opened is found too.
    KeptReplay kept_replay(std::int64_t number);
    bool has_kept_replay(std::int64_t number);
    ReplayStart start_of(std::int64_t kept_replay);
    /// At the first op of a kept replay. The latest one stays in memory.
    Replayer start_replay(std::int64_t number);

    /// For the ops of any run.
    const ReplayPlan& plan_of(int run);
    /// What the file holds for a storage of any run, read once. Empty if it holds nothing.
    Memory saved_memory(const Storage& storage);
    std::vector<c10::IValue> saved_objects(int run);
    std::vector<at::Tensor> saved_generators(int run);

private:
    RunState load_state(const ReplayStart* replay);

    std::filesystem::path path_;
    const ReportProgress& progress_;
    CaptureReader reader_;
    Capture capture_;
    std::map<int, ReplayPlan> plans_;
    std::optional<Replayer> start_;
    std::optional<std::pair<std::int64_t, Replayer>> kept_start_;
    std::map<std::pair<std::int64_t, std::string>, Memory> loaded_;
};

}  // namespace graphstep
