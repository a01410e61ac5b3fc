#pragma once

#include "core/analysis/statistics.h"
#include "core/trace/json.h"

// The stream analysis and the memory profile, as `check`, `info` and the window tell them.
namespace graphstep {

struct Fact {
    std::string name;
    std::string value;
};

/// "97% of the work is on one chain, so more streams give at most 1.03x."
std::string stream_summary(const ScheduleStatistics& schedule);
/// Each says whether it was measured or predicted.
std::vector<Fact> stream_facts(const Capture& capture, const ScheduleStatistics& schedule);
std::string peak_text(const MemoryStatistics& memory);

/// `detailed` adds the longest tasks with their slack, and what is alive at the peak.
std::string stream_text(const Capture& capture, const Statistics& statistics, bool detailed);
/// An object with "schedule" and "memory". It needs the statistics by op.
Json stream_json(const Capture& capture, const Statistics& statistics);

}  // namespace graphstep
