#pragma once

#include "core/analysis/memory_profile.h"
#include "core/analysis/streams/stream_analysis.h"
#include "core/trace/json.h"

// The stream analysis and the memory profile, as `check`, `info` and the window tell them.
namespace graphstep {

struct Fact {
    std::string name;
    std::string value;
};

/// Each says whether it was measured or predicted.
std::vector<Fact> stream_facts(const Capture& capture, const StreamAnalysis& analysis);
std::string peak_text(const Capture& capture, const MemoryProfile& memory);

/// `detailed` adds the longest tasks with their slack, and what is alive at the peak.
std::string stream_text(const Capture& capture, int cap, bool detailed);
/// An object with "schedule" and "memory".
Json stream_json(const Capture& capture, int cap);

}  // namespace graphstep
