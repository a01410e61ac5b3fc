#pragma once

namespace graphstep {

/// From now on, Ctrl+C and requests to terminate only set a flag, so that staged files get removed.
void defer_interrupts();
bool interrupted();

}  // namespace graphstep
