#include "core/gpu/activity_join.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <unordered_map>

#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

constexpr int node_number_bits = 32;
constexpr std::uint64_t node_number_mask = (std::uint64_t{1} << node_number_bits) - 1;

bool on_device(const GpuEvent& event) {
    return event.kind != GpuEventKind::host_call;
}

/// The driver may carry out a copy or a fill with a kernel of its own, so only kernel nodes can disagree.
bool could_be(const CudaNode& node, const GpuEvent& event, const ActivityRecord& record) {
    return node.kind != CudaNodeKind::kernel ||
           (event.kind == GpuEventKind::kernel && node.grid == record.grid &&
            (node.name.empty() || node.name == event.name));
}

/// `identify` fills in what it can of an event's op and node, and says whether the event belongs.
JoinedActivity join(const Activity& activity, Execution execution,
                    const std::function<bool(const ActivityRecord&, GpuEvent&)>& identify) {
    JoinedActivity joined{{execution, activity.dropped}};
    std::vector<const ActivityRecord*> records;
    for (const ActivityRecord& record : activity.records) {
        if (record.start_ns == 0 || record.end_ns < record.start_ns) {
            ++joined.trace.dropped;
        } else {
            records.push_back(&record);
        }
    }
    // A runtime call comes before the driver call inside it, which is then left out.
    std::ranges::stable_sort(records, {}, [](const ActivityRecord* record) {
        return std::pair(record->start_ns, ~record->end_ns);
    });
    std::uint64_t host_busy_until = 0;
    std::optional<std::uint64_t> origin;
    std::map<std::uint32_t, int> streams;
    for (const ActivityRecord* record : records) {
        GpuEvent event{execution, record->kind, demangled(record->name)};
        if ((!on_device(event) && record->end_ns <= host_busy_until) || !identify(*record, event)) {
            continue;
        }
        origin = origin.value_or(record->start_ns);
        event.time = {static_cast<std::int64_t>(record->start_ns - *origin),
                      static_cast<std::int64_t>(record->end_ns - record->start_ns)};
        if (on_device(event)) {
            event.stream =
                streams.try_emplace(record->stream, static_cast<int>(streams.size())).first->second;
            joined.trace.unmatched += event.op == no_id ? 1 : 0;
        } else {
            host_busy_until = record->end_ns;
        }
        joined.events.push_back(std::move(event));
    }
    return joined;
}

/// Leaves out the many calls that launch nothing, such as cudaGetDevice.
std::unordered_map<std::uint32_t, bool> launches_in(const Activity& activity) {
    std::unordered_map<std::uint32_t, bool> of_graph;
    for (const ActivityRecord& record : activity.records) {
        if (record.kind != GpuEventKind::host_call) {
            of_graph[record.correlation] |= record.node_id != 0;
        }
    }
    return of_graph;
}

KernelId first_node_of(std::span<const CudaNode> nodes, OpId op) {
    return static_cast<KernelId>(std::ranges::lower_bound(nodes, op, {}, &CudaNode::op) - nodes.begin());
}

/// Finds the captured node behind an executable graph's. NVIDIA documents neither way, so both are tried.
class NodeFinder {
public:
    NodeFinder(const Activity& activity, const ProfiledGraph& graph) : clones_(activity.clones) {
        for (KernelId node = 0; node < std::ssize(graph.captured_ids); ++node) {
            const std::uint64_t id = graph.captured_ids[node];
            if (id == 0) {
                continue;
            }
            captured_.emplace(id, node);
            renumbered_.emplace(
                std::uint64_t{graph.executable_id} << node_number_bits | (id & node_number_mask), node);
        }
    }

    /// The likelier first.
    std::vector<KernelId> candidates(std::uint64_t id) const {
        std::vector<KernelId> found;
        std::uint64_t original = id;
        for (std::size_t step = 0;
             step < clones_.size() && !captured_.contains(original) && clones_.contains(original); ++step) {
            original = clones_.at(original);
        }
        if (captured_.contains(original)) {
            found.push_back(captured_.at(original));
        }
        if (renumbered_.contains(id)) {
            found.push_back(renumbered_.at(id));
        }
        return found;
    }

private:
    const std::map<std::uint64_t, std::uint64_t>& clones_;
    std::unordered_map<std::uint64_t, KernelId> captured_;
    std::unordered_map<std::uint64_t, KernelId> renumbered_;
};

}  // namespace

std::int64_t JoinedActivity::duration_ns() const {
    std::int64_t end = 0;
    for (const GpuEvent& event : events) {
        end = std::max(end, event.time.end_ns());
    }
    return end;
}

JoinedActivity join_eager(const Activity& activity, std::span<const CudaNode> nodes) {
    const auto launches = launches_in(activity);
    std::unordered_map<OpId, int> seen;
    return join(activity, Execution::eager, [&](const ActivityRecord& record, GpuEvent& event) {
        if (const auto mark = activity.marks.find(record.correlation); mark != activity.marks.end()) {
            event.op = static_cast<OpId>(mark->second);
        }
        if (on_device(event) && event.op != no_id) {
            const KernelId node = first_node_of(nodes, event.op) + seen[event.op]++;
            if (node < std::ssize(nodes) && nodes[node].op == event.op &&
                could_be(nodes[node], event, record)) {
                event.node = node;
            }
        }
        return launches.contains(record.correlation);
    });
}

JoinedActivity join_launch(const Activity& activity, Execution execution, const ProfiledGraph& graph,
                           std::span<const CudaNode> listed) {
    const auto launches = launches_in(activity);
    const NodeFinder finder(activity, graph);
    return join(activity, execution, [&](const ActivityRecord& record, GpuEvent& event) {
        if (!on_device(event)) {
            // Some CUPTI releases give a graph's work the wrong correlation.
            const auto launch = launches.find(record.correlation);
            return (launch != launches.end() && launch->second) ||
                   record.name.find("GraphLaunch") != std::string::npos;
        }
        for (const KernelId id : finder.candidates(record.node_id)) {
            if (const CudaNode& node = graph.nodes[id]; could_be(node, event, record)) {
                event.op = node.op;
                const KernelId same =
                    first_node_of(listed, node.op) + id - first_node_of(graph.nodes, node.op);
                if (same < std::ssize(listed) && listed[same].op == node.op &&
                    listed[same].name == node.name) {
                    event.node = same;
                }
                break;
            }
        }
        // Work outside the graph is PyTorch setting its generators up.
        return record.node_id != 0;
    });
}

std::vector<Interval> op_intervals(std::span<const GpuEvent> events, std::size_t ops) {
    std::vector<std::optional<Interval>> found(ops);
    for (const GpuEvent& event : events) {
        if (on_device(event) && event.op >= 0 && event.op < std::ssize(found)) {
            const Interval known = found[event.op].value_or(event.time);
            const std::int64_t start = std::min(known.start_ns, event.time.start_ns);
            found[event.op] = {start, std::max(known.end_ns(), event.time.end_ns()) - start};
        }
    }
    std::vector<Interval> intervals;
    intervals.reserve(ops);
    for (const std::optional<Interval>& time : found) {
        intervals.push_back(time.value_or(Interval{intervals.empty() ? 0 : intervals.back().end_ns(), 0}));
    }
    return intervals;
}

}  // namespace graphstep
