#pragma once

#include <QString>

#include "core/trace/symbols.h"

namespace graphstep {

/// Opens the frame's line in the user's editor. Returns why that failed, or an empty string.
QString open_in_editor(const Frame& frame);

}  // namespace graphstep
