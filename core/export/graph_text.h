#pragma once

#include <string>

#include "core/analysis/streams/stream_analysis.h"

// The whole task graph as text. A task's id is its op's. A capture that stands for a dump has no times or
// shapes to give.
namespace graphstep {

std::string graph_json(const Capture& capture, const StreamAnalysis& analysis, bool of_dump);
/// Tasks are clustered as the graph view nests them.
std::string graph_dot(const Capture& capture, const StreamAnalysis& analysis, bool of_dump);

}  // namespace graphstep
