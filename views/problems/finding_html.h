#pragma once

#include <QString>

#include "core/trace/capture.h"

namespace graphstep {

/// A finding in full. Its links are "frame:N" into the stack, "consequence:N", and "unfold:" for library
/// frames.
QString finding_html(const Capture& capture, const Finding& finding, bool with_library_frames);

}  // namespace graphstep
