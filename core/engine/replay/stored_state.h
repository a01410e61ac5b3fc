#pragma once

#include "core/engine/values/memory.h"
#include "core/io/capture_file.h"

// A run's starting values on their way into and out of a capture file.
namespace graphstep {

/// Adds the values as blobs and notes their keys in the run. With `inputs_only`, the run cannot be
/// replayed itself, but the capture can be replayed on its inputs.
void save_state(CaptureWriter& writer, Run& run, const RunState& state, bool inputs_only = false);

/// Storages that the file does not hold are left empty. `on_progress` gets the fraction read.
RunState load_state(CaptureReader& reader, const Run& run, const std::function<void(double)>& on_progress);

}  // namespace graphstep
