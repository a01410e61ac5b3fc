// Instantiating and launching graphs.

#include <algorithm>
#include <utility>

#include "core/base/clock.h"
#include "core/device/driver/driver.h"

namespace graphstep::device {
namespace {

/// A profiler sees a graph's branches on streams of their own, numbered from here.
constexpr std::uint32_t first_graph_stream = 1000;

}  // namespace

Executable Driver::instantiate(std::shared_ptr<const Graph> graph) {
    const Lock lock(mutex_);
    require_health();
    Executable executable{std::move(graph), ++graphs_};
    executable.disabled.resize(executable.graph->nodes.size());
    executable.followers.resize(executable.graph->nodes.size());
    for (const Node& node : executable.graph->nodes) {
        activity.note_clone(executable.id_of(node), node.id);
        for (const Node* need : node.needs) {
            executable.followers[need->position()].push_back(node.position());
        }
    }
    return executable;
}

bool Driver::has_its_memory(const Work& work) const {
    const auto is_mapped = [this](Bytes range) { return memory.is_mapped(range); };
    return std::ranges::all_of(work.reads, is_mapped) && std::ranges::all_of(work.writes, is_mapped);
}

std::int64_t Driver::finish_node(const Work& work, std::int64_t ready_ns) {
    const std::int64_t end_ns = std::max(ready_ns, now_ns()) + work.sleep_ns;
    if (work.description.kind != CudaNodeKind::event) {
        return end_ns;
    }
    const Lock lock(mutex_);
    if (work.recorded_event) {
        *work.recorded_event = {work.recorded_event->has_timing, true, end_ns};
    }
    return work.awaited_event ? std::max(end_ns, work.awaited_event->reached_ns) : end_ns;
}

void Driver::launch(Executable& executable, Stream& stream) {
    Lock lock(mutex_);
    require_launchable(stream);
    if (stream.capture) {
        stream.capture->invalidated = true;
        fail(cuda_error::capture_unsupported);
    }
    const std::deque<Node>& nodes = executable.graph->nodes;
    const std::uint64_t removals = memory.removals();
    const bool may_lack_memory =
        executable.checked_at != removals &&
        !std::ranges::all_of(nodes, [this](const Node& node) { return has_its_memory(node.work); });
    executable.checked_at = may_lack_memory ? std::nullopt : std::optional(removals);
    std::minstd_rand order(order_());
    std::int64_t end_ns = stream.busy_until_ns;
    // For each node: the earliest time at which it can begin, and after it has run, the time of its end.
    std::vector<std::int64_t> times_ns(nodes.size(), end_ns);
    lock.unlock();

    const std::uint32_t correlation = activity.note_call("cudaGraphLaunch", now_ns());
    std::vector<std::size_t> missing(nodes.size());
    // Each ready node, and the stream that it would go on with.
    std::vector<std::pair<std::uint32_t, std::uint32_t>> ready;
    std::uint32_t next_stream = first_graph_stream;
    for (const Node& node : nodes) {
        missing[node.position()] = node.needs.size();
        if (node.needs.empty()) {
            ready.emplace_back(node.position(), next_stream++);
        }
    }
    while (!ready.empty()) {
        std::swap(ready[order() % ready.size()], ready.back());
        const auto [position, node_stream] = ready.back();
        ready.pop_back();
        if (const Node& node = nodes[position]; !executable.disabled[position]) {
            const std::int64_t began = activity.is_on() ? now_ns() : 0;
            if (may_lack_memory && !has_its_memory(node.work)) {
                fault(cuda_error::illegal_address,
                      "a graph uses memory that was given back after its capture");
            }
            run_or_fault(node.work);
            times_ns[position] = finish_node(node.work, times_ns[position]);
            end_ns = std::max(end_ns, times_ns[position]);
            activity.note_work(node.work.description, began, node_stream, correlation,
                               executable.id_of(node));
        }
        bool is_taken = false;
        for (const std::uint32_t follower : executable.followers[position]) {
            times_ns[follower] = std::max(times_ns[follower], times_ns[position]);
            if (--missing[follower] == 0) {
                ready.emplace_back(follower, std::exchange(is_taken, true) ? next_stream++ : node_stream);
            }
        }
    }
    lock.lock();
    stream.busy_until_ns = std::max(stream.busy_until_ns, end_ns);
}

}  // namespace graphstep::device
