#pragma once

#include "core/timeline/chrome_trace.h"

namespace graphstep {

/// A line for each slice that touches `range`, lane by lane, in shown time.
void write_timeline_csv(const Arrangement& arrangement, std::optional<Interval> range, const TextSink& write);

}  // namespace graphstep
