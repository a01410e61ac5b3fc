#pragma once

#include <shared_mutex>

#include "core/analysis/streams/stream_analysis.h"
#include "core/engine/replay/replayer.h"
#include "core/streams/stream_workers.h"

namespace graphstep {

/// Replays a run on the streams of a schedule, with the same results as on one.
class ThreadedReplay {
public:
    /// The plan and the graph must outlive it.
    ThreadedReplay(const ReplayPlan& plan, const TaskGraph& graph, Schedule schedule);

    const Schedule& schedule() const { return workers_.schedule(); }
    /// Runs every op of a replay that has not begun. Returns when each task ran, and how long the whole took.
    /// Throws `ReplayError`.
    std::pair<std::vector<Interval>, std::int64_t> run(Replayer& replayer);

private:
    void run_task(Replayer& replayer, const Task& task);

    const ReplayPlan& plan_;
    const TaskGraph& graph_;
    std::vector<int> users_;
    /// The placeholder of `stand_in_bytes`. It is never touched, so it takes no physical memory.
    Memory stand_in_;
    /// Whether oneDNN is on is a setting of the process, so an op that differs from the first must run alone.
    bool onednn_differs_ = false;
    std::shared_mutex onednn_mutex_;
    StreamWorkers workers_;
};

/// `cap`, or a lower one if its streams, each with PyTorch's threads, would be too many threads.
int affordable_streams(int cap);

}  // namespace graphstep
