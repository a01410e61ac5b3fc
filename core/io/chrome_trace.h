#pragma once

#include <string>

#include "core/trace/timeline.h"

namespace graphstep {

/// The timeline in Chrome's trace event format, which Perfetto opens. Each lane is a thread.
std::string chrome_trace(const Timeline& timeline);

}  // namespace graphstep
