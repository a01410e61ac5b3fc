#pragma once

#include "core/trace/capture.h"

namespace graphstep {

/// Copies into the capture the lines around every frame that it mentions, from files that can be read.
void add_source_excerpts(Capture& capture);
/// Drops the lines that may lie outside the functions that ran. Captures of earlier releases have such lines.
void trim_source_excerpts(Capture& capture);

}  // namespace graphstep
