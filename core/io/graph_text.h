#pragma once

#include <string>

#include "core/analysis/streams/stream_analysis.h"

// The whole task graph as text. A task's id is its op's.
namespace graphstep {

std::string graph_json(const Capture& capture, const StreamAnalysis& analysis);
/// Tasks are clustered as the graph view nests them.
std::string graph_dot(const Capture& capture, const StreamAnalysis& analysis);

}  // namespace graphstep
