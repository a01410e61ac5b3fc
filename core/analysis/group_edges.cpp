#include "core/analysis/group_edges.h"

#include <algorithm>

#include "core/analysis/dependencies.h"

namespace graphstep {
namespace {

class EdgeCollector {
public:
    explicit EdgeCollector(const Outline& outline) : outline_(outline), edges_(outline.nodes.size()) {}

    /// Either end may be the root, which stands for the outside of the run.
    void connect(GroupEdge edge) {
        NodeId& from = edge.from;
        NodeId& to = edge.to;
        std::vector<GroupEdge> crossings;
        while (parent_of(from) != parent_of(to)) {
            GroupEdge& crossing = crossings.emplace_back(edge);
            if (outline_[from].depth >= outline_[to].depth) {
                crossing.to = GroupEdge::border;
                from = outline_[from].parent;
            } else {
                crossing.from = GroupEdge::border;
                to = outline_[to].parent;
            }
        }
        add({or_border(from), or_border(to), edge.tensor, edge.waits, edge.critical});
        if (outline_[from].kind != OutlineNode::Kind::phase ||
            outline_[to].kind != OutlineNode::Kind::phase) {
            for (const GroupEdge& crossing : crossings) {
                add(crossing);
            }
        }
    }

    std::vector<std::vector<GroupEdge>> take() && { return std::move(edges_); }

private:
    NodeId parent_of(NodeId node) const { return node == Outline::root ? node : outline_[node].parent; }
    static NodeId or_border(NodeId node) { return node == Outline::root ? GroupEdge::border : node; }

    void add(const GroupEdge& edge) {
        std::vector<GroupEdge>& group =
            edges_[outline_[edge.from == GroupEdge::border ? edge.to : edge.from].parent];
        // A group has few children, so a search is as quick as an index, and needs no memory.
        const auto found = std::ranges::find_if(
            group, [&](const GroupEdge& other) { return other.from == edge.from && other.to == edge.to; });
        GroupEdge& known = found == group.end() ? group.emplace_back(edge) : *found;
        known.tensor = known.tensor == no_id ? edge.tensor : known.tensor;
        known.waits = known.waits || edge.waits;
        known.critical = known.critical || edge.critical;
    }

    const Outline& outline_;
    std::vector<std::vector<GroupEdge>> edges_;
};

/// Those of one op, which are consecutive in the graph.
std::vector<GroupEdge> kernel_edges(const GpuReport& gpu, const Outline& outline, const IdList& kernels) {
    std::vector<GroupEdge> edges;
    std::vector<bool> needed(kernels.size());
    for (const NodeId box : kernels) {
        const KernelId first = outline[kernels.front()].kernel;
        const std::vector<KernelId>& needs = gpu.nodes[outline[box].kernel].needs;
        for (const KernelId need : needs) {
            if (need >= first) {
                edges.push_back({kernels[need - first], box});
                needed[need - first] = true;
            }
        }
        if (std::ranges::none_of(needs, [&](KernelId need) { return need >= first; })) {
            edges.push_back({GroupEdge::border, box});
        }
    }
    for (std::size_t index = 0; index < kernels.size(); ++index) {
        if (!needed[index]) {
            edges.push_back({kernels[index], GroupEdge::border});
        }
    }
    return edges;
}

}  // namespace

std::vector<std::vector<GroupEdge>> group_edges(const Capture& capture, const Outline& outline,
                                                const StreamAnalysis& analysis) {
    const Run& run = capture.main();
    const DataFlow flow = data_flow(run);
    EdgeCollector collector(outline);
    for (OpId op = 0; op < std::ssize(run.ops); ++op) {
        if (run.ops[op].kind != OpKind::work) {
            continue;
        }
        for (const DataEdge& edge : flow.into_op[op]) {
            if (edge.producer != no_id) {
                collector.connect({outline.node_of_op[edge.producer], outline.node_of_op[op], edge.tensor});
            } else if (run.storage_of(edge.tensor).origin == StorageOrigin::input && !run.ops[op].backward) {
                collector.connect({Outline::root, outline.node_of_op[op], edge.tensor});
            }
        }
    }
    const auto node_of = [&](TaskId task) { return outline.node_of_op[analysis.graph.tasks[task].op]; };
    const std::vector<TaskId>& path = analysis.critical.tasks;
    for (TaskId task = 0; task < std::ssize(analysis.reduced); ++task) {
        const auto on_path = std::ranges::lower_bound(path, task);
        for (const TaskId need : analysis.reduced[task]) {
            collector.connect({node_of(need), node_of(task), no_id,
                               std::ranges::binary_search(analysis.schedule.waits[task], need),
                               on_path != path.begin() && on_path != path.end() && *on_path == task &&
                                   *(on_path - 1) == need});
        }
    }
    for (const Port& port : run.outputs) {
        const OpId writer = flow.last_writer[run.tensors[port.tensor].storage];
        if (writer != no_id && port.name.starts_with("output.")) {
            collector.connect({outline.node_of_op[writer], Outline::root, port.tensor});
        }
    }
    std::vector<std::vector<GroupEdge>> edges = std::move(collector).take();
    for (const NodeId op : outline.node_of_op) {
        if (op != no_id) {
            edges[op] = kernel_edges(capture.gpu, outline, outline[op].children);
        }
    }
    return edges;
}

}  // namespace graphstep
