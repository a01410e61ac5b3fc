#include "views/graph/box_tooltip.h"

#include "core/base/text.h"
#include "views/op_tree/node_text.h"
#include "views/theme/widgets.h"

namespace graphstep {

QString box_tooltip(const GraphScene& scene, NodeId box) {
    const OutlineNode& node = scene.outline()[box];
    if (const auto& dump = scene.document->dump) {
        constexpr std::size_t longest_name = 600;
        const GraphDump::Node& first = dump->node_of(node.first_op);
        return tooltip(
            qt(node.kind == OutlineNode::Kind::op
                   ? fmt::format("{}\n{} {}",
                                 first.cuda.kind == CudaNodeKind::kernel
                                     ? first.cuda.name.substr(0, longest_name)
                                     : node.title.get(),
                                 first.id, first.size_text())
                   : fmt::format("{} {}\n{}", node.title, node.detail, count_text(node.tasks, "node"))));
    }
    if (node.kernel != no_id) {
        return node_tooltip(*scene.document, scene.document->graph.tree_node[box]);
    }
    const StreamAnalysis& analysis = scene.tasks->analysis;
    const auto [first, end] = scene.tasks->tasks_of(node);
    const std::int64_t slack =
        std::ranges::min(std::span(analysis.critical.slack_ns).subspan(first, end - first));
    const std::size_t streams = scene.stream_shares(box).size();
    const NodeId same = scene.document->graph.tree_node[box];
    return (same != no_id ? node_tooltip(*scene.document, same)
                          : tooltip(qt(fmt::format("{} {}\nOps {} to {}", node.title, node.detail,
                                                   node.first_op, node.end_op - 1)))) +
           tooltip(qt(fmt::format(
               "{} of work on {}; {}", duration_text(scene.tasks->work_of(node)),
               streams == 1
                   ? fmt::format("stream {}{}", analysis.schedule.stream_of[first],
                                 analysis.schedule.stream_of[first] == analysis.schedule.collective_stream
                                     ? ", that of the collectives"
                                     : "")
                   : count_text(streams, "stream"),
               slack == 0 ? "on the critical path" : "slack " + duration_text(slack))));
}

}  // namespace graphstep
