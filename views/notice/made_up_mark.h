#pragma once

class QLabel;

namespace graphstep {

/// Says that a rank's peers were imitated.
QLabel* made_up_mark(const char* name);

}  // namespace graphstep
