#pragma once

#include "core/analysis/streams/task_graph.h"

// What a replay that runs tasks out of order must know of memory.
namespace graphstep {

/// By storage, how many tasks use it. It is 0 for one that has to outlast them all.
std::vector<int> storage_users(const Run& run, const TaskGraph& graph);

/// The size of a placeholder for operands of which ops use only the shape. Their own memory may not be
/// allocated yet, or may have been freed.
std::int64_t stand_in_bytes(const Run& run);

}  // namespace graphstep
