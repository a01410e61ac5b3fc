#pragma once

#include "core/engine/check/back_end.h"
#include "core/gpu/gpu.h"

namespace graphstep {

/// While it lives, the model runs on a stream that can be captured, so that all its calls warm that stream
/// up.
std::unique_ptr<BackEnd> make_gpu_back_end(Gpu& gpu, const CheckContext& site);

}  // namespace graphstep
