#pragma once

#include <functional>

#include "core/trace/capture.h"

namespace graphstep {

/// Gives the text of code that is in no file, such as a notebook's cell, or an empty one.
using UnsavedSource = std::function<std::string(const std::string& file)>;

/// Copies into the capture the lines around every frame that it mentions, from files that can be read.
void add_source_excerpts(Capture& capture, const UnsavedSource& unsaved = {});
/// Drops the lines that may lie outside the functions that ran. Captures of earlier releases have such lines.
void trim_source_excerpts(Capture& capture);

}  // namespace graphstep
