#pragma once

#include <string>

#include "core/trace/capture.h"

// Findings as Markdown, for a bug report. They hold versions, source lines and stacks, but no tensors.
namespace graphstep {

std::string finding_markdown(const Capture& capture, const Finding& finding);
std::string check_markdown(const Capture& capture);

}  // namespace graphstep
