#include "core/analysis/group_edges.h"

#include <unordered_set>

#include "core/analysis/dependencies.h"

namespace graphstep {
namespace {

class EdgeCollector {
public:
    explicit EdgeCollector(const Outline& outline) : outline_(outline), edges_(outline.nodes.size()) {}

    /// Either end may be the root, which stands for the outside of the run.
    void connect(NodeId from, NodeId to, TensorId tensor) {
        std::vector<GroupEdge> crossings;
        while (parent_of(from) != parent_of(to)) {
            if (outline_[from].depth >= outline_[to].depth) {
                crossings.push_back({from, GroupEdge::border, tensor});
                from = outline_[from].parent;
            } else {
                crossings.push_back({GroupEdge::border, to, tensor});
                to = outline_[to].parent;
            }
        }
        add({or_border(from), or_border(to), tensor});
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
        if (seen_
                .insert((std::uint64_t{static_cast<std::uint32_t>(edge.from)} << 32) |
                        static_cast<std::uint32_t>(edge.to))
                .second) {
            edges_[outline_[edge.from == GroupEdge::border ? edge.to : edge.from].parent].push_back(edge);
        }
    }

    const Outline& outline_;
    std::vector<std::vector<GroupEdge>> edges_;
    std::unordered_set<std::uint64_t> seen_;
};

}  // namespace

std::vector<std::vector<GroupEdge>> group_edges(const Run& run, const Outline& outline) {
    const DataFlow flow = data_flow(run);
    EdgeCollector collector(outline);
    for (OpId op = 0; op < std::ssize(run.ops); ++op) {
        if (run.ops[op].kind != OpKind::work) {
            continue;
        }
        for (const DataEdge& edge : flow.into_op[op]) {
            if (edge.producer != no_id) {
                collector.connect(outline.node_of_op[edge.producer], outline.node_of_op[op], edge.tensor);
            } else if (run.storage_of(edge.tensor).origin == StorageOrigin::input && !run.ops[op].backward) {
                collector.connect(Outline::root, outline.node_of_op[op], edge.tensor);
            }
        }
    }
    for (const Port& port : run.outputs) {
        const OpId writer = flow.last_writer[run.tensors[port.tensor].storage];
        if (writer != no_id && port.name.starts_with("output.")) {
            collector.connect(outline.node_of_op[writer], Outline::root, port.tensor);
        }
    }
    return std::move(collector).take();
}

}  // namespace graphstep
