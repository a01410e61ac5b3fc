#pragma once

#include "core/analysis/streams/dag.h"
#include "core/trace/run.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// An op that launches work.
struct Task {
    OpId op = no_id;
    /// Earlier ops that only allocate memory, of which this task is the first user. They run with it.
    IdList allocations;
    /// The storages that the task and those allocations touch, sorted.
    IdList storages;
    bool is_collective = false;
};

/// What must come before what: a write before the reads and the write that follow it, those reads before that
/// write, each random op before the next, and each collective before the next.
struct TaskGraph {
    std::vector<Task> tasks;
    Edges needs;
    /// By op; `no_id` for one that launches nothing.
    std::vector<TaskId> task_of_op;
    /// Allocations that no task uses.
    std::vector<OpId> unused_allocations;
};

TaskGraph build_task_graph(const Symbols& symbols, const Run& run);

/// False if the op takes only the shape and dtype of its argument in this storage, as zeros_like does.
bool touches_storage(const Run& run, const Op& op, StorageId storage);

}  // namespace graphstep
