#pragma once

#include <string>

#include "core/gpu/errors.h"

namespace graphstep::device {

/// CUDA's own words for an error code, and its name for it.
const char* error_text(int code);
const char* error_name(int code);
[[noreturn]] void fail(int code);

/// The message for something that a GPU could do. `what` completes "cannot", as in "run the kernel X".
std::string limit_text(const std::string& what);

}  // namespace graphstep::device
