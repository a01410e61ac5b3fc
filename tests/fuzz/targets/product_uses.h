#pragma once

#include "core/analysis/outline.h"
#include "core/analysis/streams/stream_analysis.h"
#include "core/timeline/timeline.h"

// What the commands and the window work out from a file once it has loaded. The results are dropped.
namespace graphstep {

/// The graph view and the graph's exports.
void use_graph(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis, bool of_dump);
/// The timeline's lanes, search, sums and exports.
void use_timeline(const TimelinePtr& timeline);
/// `info` on two files as the ranks of a job, unless it refuses them.
void use_as_ranks(const std::string& first, const std::string& second);

}  // namespace graphstep
