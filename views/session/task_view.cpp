#include "views/session/task_view.h"

#include "core/analysis/capture_timeline.h"

namespace graphstep {

TaskView::TaskView(const Capture& capture, const Outline& tree, const GraphOutline& graph, int most_streams)
    : cap(most_streams),
      analysis(capture, most_streams),
      statistics(schedule_statistics(capture, analysis)),
      successors(reversed(analysis.reduced)),
      edges(group_edges(capture, graph.outline, analysis)),
      timeline(capture_timeline(capture, tree, analysis)) {
    for (const TaskId task : analysis.graph.task_of_op) {
        tasks_before.push_back(tasks_before.back() + (task == no_id ? 0 : 1));
    }
    for (const std::int64_t duration : analysis.durations_ns) {
        work_before.push_back(work_before.back() + duration);
    }
}

}  // namespace graphstep
