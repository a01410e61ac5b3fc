#pragma once

#include "core/engine/gpu/graph_replay.h"
#include "core/engine/replay/timing.h"
#include "core/engine/session/recording_session.h"

namespace graphstep {

struct ExecutionsToTime {
    GraphReplay& one_stream;
    /// May be null.
    GraphReplay* many_streams;
    /// What each launch starts from.
    const RunState& start;
    /// May be empty. `rewind` puts the model back before each call.
    const TimeEagerCall& eager;
    std::function<void()> rewind;
};

/// By the host's clock, from each launch until the device is idle, with no profiler to slow it down.
ReplayTiming time_launches(Gpu& gpu, const ExecutionsToTime& executions, const ReportProgress& progress);

/// Adds CUPTI's events to the report, or else the reason why there are none, and the ops' times to `timing`.
void profile_launches(Gpu& gpu, const ExecutionsToTime& executions, RecordingSession& session,
                      GpuReport& report, ReplayTiming& timing, const ReportProgress& progress);

}  // namespace graphstep
