#pragma once

#include <memory>

#include "core/engine/debug/input_source.h"
#include "core/engine/replay/stepper.h"

namespace graphstep {

/// The captured ops, launched again and again as a CUDA graph is: the inputs are copied in, and all other
/// state is what the last replay left. A kept replay of this capture brings its own state.
ReplayHooks captured_ops_hooks(OpenCapture& open, std::shared_ptr<const InputSource> inputs);

/// The ops that the model itself ran on each of those inputs, which give eager PyTorch's values.
ReplayHooks model_ops_hooks(OpenCapture& open, std::shared_ptr<const InputSource> inputs);

}  // namespace graphstep
