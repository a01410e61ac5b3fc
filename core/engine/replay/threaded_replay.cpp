#include "core/engine/replay/threaded_replay.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include "core/base/clock.h"
#include "core/base/scope_exit.h"
#include "core/engine/replay/task_memory.h"

namespace graphstep {
namespace {

constexpr int most_worker_threads = 256;

}  // namespace

int affordable_streams(int cap) {
    const int most = std::max(most_worker_threads / at::get_num_threads(), 2);
    return cap > 0 ? std::min(cap, most) : most;
}

ThreadedReplay::ThreadedReplay(const ReplayPlan& plan, const TaskGraph& graph, Schedule schedule)
    : plan_(plan),
      graph_(graph),
      users_(storage_users(plan.run(), graph)),
      stand_in_(Memory::allocate(stand_in_bytes(plan.run()))),
      workers_(std::move(schedule)) {
    const ChunkedVector<Op>& ops = plan.run().ops;
    onednn_differs_ = std::ranges::any_of(
        ops, [&](const Op& op) { return op.modes.onednn_enabled != ops.front().modes.onednn_enabled; });
}

void ThreadedReplay::run_task(Replayer& replayer, const Task& task) {
    const ChunkedVector<Op>& ops = plan_.run().ops;
    const auto run_op = [&](OpId op) {
        std::shared_lock together(onednn_mutex_, std::defer_lock);
        std::unique_lock alone(onednn_mutex_, std::defer_lock);
        if (onednn_differs_) {
            ops[op].modes.onednn_enabled == ops.front().modes.onednn_enabled ? together.lock() : alone.lock();
        }
        replayer.run_alone(op, &stand_in_);
    };
    std::ranges::for_each(task.allocations, run_op);
    run_op(task.op);
}

std::pair<std::vector<Interval>, std::int64_t> ThreadedReplay::run(Replayer& replayer) {
    const Run& run = plan_.run();
    const bool onednn_was_enabled = at::globalContext().userEnabledMkldnn();
    const ScopeExit restore([&] { at::globalContext().setUserEnabledMkldnn(onednn_was_enabled); });
    at::globalContext().setUserEnabledMkldnn(run.ops.empty() || run.ops.front().modes.onednn_enabled);
    std::vector<std::atomic<int>> users(users_.begin(), users_.end());
    std::vector<Interval> times(graph_.tasks.size());
    const std::int64_t start = now_ns();
    workers_.run([&](TaskId id) {
        // The number of threads decides how sums round, and each new thread has to be told it.
        at::internal::lazy_init_num_threads();
        const Task& task = graph_.tasks[id];
        times[id].start_ns = now_ns() - start;
        run_task(replayer, task);
        for (const StorageId storage : task.storages) {
            if (users_[storage] > 0 && --users[storage] == 0) {
                replayer.state().memory[storage] = {};
            }
        }
        times[id].duration_ns = now_ns() - start - times[id].start_ns;
    });
    for (const OpId op : graph_.unused_allocations) {
        replayer.run_alone(op, &stand_in_);
    }
    return {std::move(times), now_ns() - start};
}

}  // namespace graphstep
