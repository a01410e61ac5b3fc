#pragma once

#include "core/gpu/errors.h"

namespace graphstep::device {

/// CUDA's own words for an error code, and its name for it.
const char* error_text(int code);
const char* error_name(int code);
[[noreturn]] void fail(int code);

}  // namespace graphstep::device
