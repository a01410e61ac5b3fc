#pragma once

#include "core/engine/distributed/collective_ops.h"
#include "core/trace/capture.h"

// Getting hold of torch.distributed's own operators, on every thread and at no cost to any other op.
namespace graphstep {

struct CollectiveHooks {
    /// The job's ranks that make up the group of that name, in the group's order.
    std::function<std::vector<std::int64_t>(const std::string&)> ranks_of;
    /// Told of each collective before it begins.
    std::function<void(const CollectiveCall&)> on_call;
    /// No collective reaches its back end, and results are made up.
    bool imitating = false;
    /// Is given a collective, the device of its tensors, and a function that it must call to launch it.
    std::function<void(const CollectiveCall&, c10::Device, const std::function<void()>&)> around_launch;
};

/// Lasts as long as the process. A later call only changes the hooks.
void watch_collectives(CollectiveHooks hooks);
/// Makes a call that has been recorded in this process again, on other tensors, and waits for it.
void repeat_collective(const CollectiveCall& call);

/// Whether the latest collective is still under way. Empty if its back end does not say.
std::optional<bool> collective_is_pending();
/// Releases the latest collective, which keeps its tensors and its group's connections alive.
void forget_latest_collective();

}  // namespace graphstep
