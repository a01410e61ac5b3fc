#pragma once

#include "core/trace/capture.h"

namespace graphstep {

/// Copies into the capture the lines around every frame that it mentions, from files that can be read.
void add_source_excerpts(Capture& capture);
/// One line from the capture's excerpts, or an empty string.
std::string source_line(const Capture& capture, const std::string& file, int line);

}  // namespace graphstep
