#pragma once

#include "core/engine/gpu/graph_replay.h"
#include "core/engine/replay/open_capture.h"

namespace graphstep {

/// Stops a capture's CUDA graph at any node. A graph cannot pause, so each stop is a launch from the start
/// with the later nodes disabled, and going back costs the same as going forwards.
class KernelStepper {
public:
    /// `streams` is a cap, or 0. The capture must outlive it.
    KernelStepper(OpenCapture& open, int streams) : open_(open), streams_(streams) {}

    /// A graph that can be launched from `start`, captured when first needed. Throws `InputError` if the ops
    /// cannot be captured.
    GraphReplay& graph_for(const Replayer& start);
    /// Runs the first `nodes` nodes. With `verify`, it first makes sure that stopping there changes nothing.
    GraphReplay& run_to(const Replayer& start, KernelId nodes, bool verify);
    /// What is doubtful about the values at the last stop, if anything.
    const std::string& warning() const { return warning_; }

private:
    std::vector<at::Tensor> outputs();
    void check_stop(const RunState& start, KernelId nodes);

    OpenCapture& open_;
    int streams_;
    std::optional<GraphReplay> graph_;
    /// Holds the memory of the last start, so that its addresses can be compared.
    std::optional<RunState> start_;
    KernelId stop_ = no_id;
    /// The outputs of a whole launch from that start, and whether a second launch gave the same.
    std::optional<std::vector<at::Tensor>> plain_;
    bool repeatable_ = true;
    std::string warning_;
};

}  // namespace graphstep
