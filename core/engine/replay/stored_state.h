#pragma once

#include "core/engine/replay/replayer.h"
#include "core/io/capture_file.h"

// A run's starting values on their way into and out of a capture file.
namespace graphstep {

/// Adds the values as blobs and notes their keys in the run.
void save_state(CaptureWriter& writer, Run& run, const RunState& state);

/// The same for a retrace, leaving out the state that replaying the earlier calls gives, such as the weights
/// of a training step. `replay` is the capture's, about to run on the retrace's inputs.
void save_retrace_state(CaptureWriter& writer, Run& run, const RunState& state, const Replayer& replay);

/// Writes a whole capture file safely over `file`. `states` are by run.
void save_capture(const std::filesystem::path& file, Capture capture, const std::map<int, RunState>& states);

Memory load_blob(CaptureReader& reader, const std::string& key);
std::vector<at::Tensor> load_generators(CaptureReader& reader, const Run& run);
/// Storages that the file does not hold are left empty. `on_progress` gets the fraction read.
RunState load_state(CaptureReader& reader, const ReplayPlan& plan,
                    const std::function<void(double)>& on_progress);

}  // namespace graphstep
