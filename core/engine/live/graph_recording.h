#pragma once

#include <filesystem>

#include "core/engine/check/program.h"
#include "core/engine/record/recorder.h"

namespace graphstep {

/// Memory from before a graph's capture that its replays use.
struct GraphOperand {
    /// All of its bytes.
    at::Tensor memory;
    std::string name;
    /// Of the first op that uses it.
    OpId op;
    std::vector<Frame> stack;
};

/// What a program's capture has left.
struct RecordedGraph {
    std::vector<GraphOperand> operands;
    /// All the bytes of each storage that a replay writes, but for a model's state that it updates.
    std::vector<at::Tensor> outputs;
    /// What would have made CUDA refuse the capture, as far as the rules know.
    std::optional<Finding> refusal;
    std::vector<Finding> findings;
    /// Why the capture could not be saved, which must not stop the program.
    std::string save_problem;
};

/// Records what a running program does between the two ends of a CUDA graph capture, on this thread. It
/// only watches, but that the virtual GPU defers a capture's errors to its end, so that all their causes
/// show.
class GraphRecording : OpWatch {
public:
    GraphRecording(Program& program, const CheckOptions& options, const Environment& environment);

    void stop();
    /// Judges the capture and saves it. `inputs` names those of the program's tensors that are no model's.
    RecordedGraph finish(const std::optional<Raised>& raised, const std::vector<std::string>& inputs,
                         const std::filesystem::path& file);

private:
    void before(OpId /*op*/) override {}
    void after(OpId op) override;
    Recording take_recording(const std::vector<Memory>& living, const std::vector<std::string>& inputs);
    void list_memory(const Recording& recording, const std::vector<Memory>& living,
                     RecordedGraph& graph) const;

    Program& program_;
    Capture capture_;
    RecordingContext context_;
    std::optional<Recorder> recorder_;
};

}  // namespace graphstep
