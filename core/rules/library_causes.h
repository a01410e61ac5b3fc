#pragma once

#include "core/trace/capture.h"

namespace graphstep {

/// For each finding whose cause is inside a library: places it at the user's own call, and gives it the fix
/// of library_fixes.json that fits. The capture must have its source excerpts. It may be called again.
void explain_library_causes(Capture& capture);

}  // namespace graphstep
