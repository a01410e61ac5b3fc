#pragma once

#include <filesystem>
#include <optional>
#include <thread>

#include "core/engine/live/captured_graph.h"
#include "core/engine/session/recording_session.h"

namespace graphstep {

/// A `GraphMemory` before it is logged. It keeps the memory allocated.
struct UsedMemory {
    /// All of its bytes.
    at::Tensor bytes;
    GraphMemory use;
    std::vector<Frame> stack;
};

/// What a program's capture has left.
struct RecordedGraph {
    std::vector<UsedMemory> memory;
    /// What would have made CUDA refuse the capture, as far as the rules know.
    std::optional<Finding> refusal;
    std::vector<Finding> findings;
    /// Why the capture could not be saved, which must not stop the program.
    std::string save_problem;
    /// Null unless it has succeeded and been saved.
    std::shared_ptr<CapturedGraph> captured;
};

/// Records what a running program does on this thread between the two ends of a CUDA graph capture. The
/// virtual GPU defers the capture's errors to its end meanwhile, so that all their causes show.
class GraphRecording : OpWatch {
public:
    GraphRecording(Program& program, const CheckOptions& options, const Environment& environment);

    void stop();
    /// Runs the rules and saves the capture. `inputs` names those of the program's tensors that are no
    /// model's.
    RecordedGraph finish(const std::optional<Raised>& raised, const std::vector<std::string>& inputs,
                         const std::filesystem::path& file);

private:
    void before(OpId /*op*/) override {}
    void after(OpId op) override;
    Recording take_recording(const std::vector<Memory>& living, const std::vector<std::string>& inputs);
    std::vector<UsedMemory> used_memory(const Run& run, const std::vector<Memory>& living) const;
    std::shared_ptr<CapturedGraph> captured_graph(const Recording& recording,
                                                  const std::vector<Memory>& living) const;

    Program& program_;
    RecordingSession session_;
    std::unique_ptr<Recorder> recorder_;
    std::thread::id thread_ = std::this_thread::get_id();
    bool was_intercepting_ = false;
};

}  // namespace graphstep
