#pragma once

#include <functional>

#include "core/engine/replay/replayer.h"
#include "core/log/capture_file.h"

// A run's starting values on their way into and out of a log.
namespace graphstep {

/// Stores the bytes, and returns their key.
using AddBlob = std::function<std::string(std::string_view bytes)>;

/// Adds the values as blobs and notes their keys in the run. For a retrace, `replay` may be the capture's,
/// about to run on the retrace's inputs. The state that it has already, such as a training step's weights, is
/// then left out.
void save_state(const AddBlob& add_blob, Run& run, const RunState& state, const Replayer* replay = nullptr);

/// Empty if the file does not hold it.
Memory load_memory(CaptureReader& reader, const ReplayPlan& plan, const Storage& storage);
std::vector<at::Tensor> load_generators(CaptureReader& reader, const std::vector<std::string>& keys);
/// One that the file does not hold is None.
std::vector<c10::IValue> load_objects(CaptureReader& reader, const Run& run);

}  // namespace graphstep
