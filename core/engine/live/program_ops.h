#pragma once

namespace graphstep {

/// From now on this thread's ops pass the output watches, recorded or not. `emulating` has them emulate CUDA
/// too, on every thread that is watched.
void watch_this_thread(bool emulating);

}  // namespace graphstep
