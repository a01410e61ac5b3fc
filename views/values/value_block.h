#pragma once

#include "views/session/session.h"

namespace graphstep {

/// Puts the selected block of these values, or the marked element, on the clipboard with all digits: a line
/// for each row, with tabs between.
void copy_block(Session& session, const ShownValues& values);

}  // namespace graphstep
