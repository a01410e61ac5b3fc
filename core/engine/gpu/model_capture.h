#pragma once

#include "core/engine/session/recording_session.h"
#include "core/gpu/gpu.h"

namespace graphstep {

/// The model's own call under a real stream capture, made as torch.cuda.graph makes it.
struct ModelCapture {
    /// The outcome of the capture. No replay has been made yet.
    GraphTrial trial;
    std::vector<CapturePlace> uncaptured_ops;
    std::vector<UnrecordedWork> unrecorded;
    std::vector<GraphRace> races;
    /// As `GpuReport` has them.
    std::vector<OpId> captured_ops;
    /// Instantiated, or null if the capture failed.
    std::unique_ptr<CudaGraph> graph;
    /// The tensors that a launch fills, named as the outputs of a recorded run are.
    std::map<std::string, at::Tensor> outputs;
};

/// Calls the program on the `inputs` that it has prepared. It must have been warmed up on the current stream.
/// `graph` is new, and knows the program's generators. Places name ops of the session's main run.
ModelCapture capture_model(Gpu& gpu, std::unique_ptr<CudaGraph> graph, Program& program,
                           RecordingSession& session, const std::vector<NamedTensor>& inputs);

}  // namespace graphstep
