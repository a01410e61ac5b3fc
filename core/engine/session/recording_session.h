#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "core/engine/replay/stored_state.h"
#include "core/engine/session/program.h"
#include "core/log/log_file.h"

namespace graphstep {

/// Records ranges of a program, and makes a capture of them. Nothing else starts a recorder or writes a
/// capture's file. `check`, `prepare` and `run` differ only in the ranges that they choose.
class RecordingSession {
public:
    /// Where the tensors that a replay starts from are kept.
    enum class Tensors {
        in_memory,       ///< until `save`
        in_process_log,  ///< at once, and shared with the process's other captures
    };

    RecordingSession(const CheckOptions& options, const Environment& environment,
                     Tensors tensors = Tensors::in_memory);
    /// Writes them at once into `file`, which must exist and be empty, and which `commit` completes.
    RecordingSession(const CheckOptions& options, const Environment& environment,
                     const std::filesystem::path& file);

    /// Builds or takes over the program's model, and notes its device and PyTorch's settings.
    std::optional<Raised> load(Program& program);

    /// For one range. A capture's runs share what they have in common with the range before.
    std::unique_ptr<Recorder> new_recorder(RunKind kind, const std::vector<NamedTensor>& inputs,
                                           RecorderOptions options = {});
    /// Returns its index.
    int add_run(const Run& run);
    /// Keeps what a run starts from, unless the capture is to have no tensors. For a retrace, `replay` is the
    /// capture's replay on the same inputs, and the state that it gives is left out.
    void keep_state(int run, const RunState& state, const Replayer* replay = nullptr);
    /// Null unless it is kept in memory.
    const RunState* kept_state(int run) const;
    /// For a GPU that can no longer be read.
    void drop_kept_states() { kept_states_.clear(); }

    /// Runs the rules, and adds the source lines that the capture points at.
    void evaluate(SourceReader* source);

    /// For a session with a file of its own.
    void commit();
    /// For any other: writes safely over `file`. Tensors that are in memory go where `tensors` says. Throws
    /// `InputError`, also for a failure that `keep_state` has met.
    void save(const std::filesystem::path& file, Tensors tensors = Tensors::in_memory) const;

    Capture capture;
    RecordingContext context{capture.symbols};

private:
    AddBlob blob_store();

    Tensors tensors_ = Tensors::in_memory;
    std::optional<LogWriter> file_;
    std::map<int, RunState> kept_states_;
    std::string storing_problem_;
};

}  // namespace graphstep
