#pragma once

#include "core/analysis/streams/task_graph.h"

// What a replay that runs tasks out of order must know of memory.
namespace graphstep {

/// By storage, how many tasks use it. It is 0 for one that has to outlast them all.
std::vector<int> storage_users(const Run& run, const TaskGraph& graph);

/// How large a stand-in must be for the operands of which ops take only the shape. Those operands' own memory
/// may not be there yet, or no longer.
std::int64_t stand_in_bytes(const Run& run);

}  // namespace graphstep
