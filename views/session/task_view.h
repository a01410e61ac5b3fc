#pragma once

#include <memory>

#include "core/analysis/graph_outline.h"
#include "core/analysis/group_edges.h"
#include "core/analysis/statistics.h"
#include "core/timeline/timeline.h"

namespace graphstep {

/// All that the panels derive from a capture under one cap on streams. It never changes.
struct TaskView {
    /// Slow for a large capture.
    TaskView(const Capture& capture, const Outline& tree, const GraphOutline& graph, int most_streams);

    /// The node's tasks, from the first up to but excluding the second.
    std::pair<TaskId, TaskId> tasks_of(const OutlineNode& node) const {
        return {tasks_before[node.first_op], tasks_before[node.end_op]};
    }
    std::int64_t work_of(const OutlineNode& node) const {
        return work_before[tasks_of(node).second] - work_before[tasks_of(node).first];
    }

    int cap;
    StreamAnalysis analysis;
    ScheduleStatistics statistics;
    Edges successors;
    /// By node of the graph's outline.
    std::vector<std::vector<GroupEdge>> edges;
    Timeline timeline;
    /// By op and by task, each with an entry for the end.
    std::vector<TaskId> tasks_before{0};
    std::vector<std::int64_t> work_before{0};
};

using TaskViewPtr = std::shared_ptr<const TaskView>;

}  // namespace graphstep
