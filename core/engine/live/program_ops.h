#pragma once

namespace graphstep {

/// From now on this thread's ops pass the output watches, recorded or not.
void watch_this_thread();

}  // namespace graphstep
