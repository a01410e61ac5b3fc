#pragma once

#include "core/engine/replay/replayer.h"
#include "core/engine/values/progress.h"
#include "core/trace/capture.h"

namespace graphstep {

/// Times one eager call of the model with nothing watching, or gives nothing if that cannot be done.
using TimeEagerCall = std::function<std::optional<std::int64_t>()>;

/// Calls `round` an odd number of times: at least 3, and more while a few seconds allow.
void take_rounds(int most, const ReportProgress& progress, const std::function<void()>& round);
Spread spread_of(std::vector<std::int64_t> lengths_ns);

/// Fills in the capture's timing: eager calls, replays from `start` on one stream, and replays on the
/// schedule's. They take turns for a few seconds, so that a busy machine slows all alike. Throws
/// `ReplayError`.
void measure_times(Capture& capture, const Replayer& start, const TimeEagerCall& eager,
                   const ReportProgress& progress);

}  // namespace graphstep
