#include "views/op_tree/node_text.h"

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "core/trace/kernel_text.h"
#include "views/theme/widgets.h"

namespace graphstep {

QString node_tooltip(const Document& document, NodeId id) {
    const OutlineNode& node = document.outline[id];
    std::string time = duration_text(static_cast<double>(node.duration_ns));
    if (node.kernel == no_id) {
        time += " in the recorded call";
        if (document.tasks->analysis.from_replay && node.tasks > 0) {
            time =
                duration_text(static_cast<double>(document.tasks->work_of(node))) + " in the replay, " + time;
        }
    }
    std::string text;
    if (node.kernel != no_id) {
        constexpr std::size_t longest_name = 600;
        const CudaNode& launch = document.capture.gpu.nodes[node.kernel];
        const std::string& name = launch.kind == CudaNodeKind::kernel ? launch.name : node.title.get();
        text = fmt::format("{}{}\nNode {} {}{}", name.substr(0, longest_name),
                           name.size() > longest_name ? "…" : "", node.kernel, launch_text(launch),
                           node.duration_ns < 0 ? "" : ", " + time + " in the graph");
    } else if (node.kind == OutlineNode::Kind::op) {
        const Op& op = document.run().ops[node.first_op];
        text = fmt::format("{}\nOp {}, {}{}", call_text(document.symbols(), document.run(), op),
                           node.first_op, time, op.kind == OpKind::work ? "" : "; launches no work");
    } else {
        const std::string path = node.kind == OutlineNode::Kind::module
                                     ? module_path(document.symbols(), document.run(), node.call)
                                     : "";
        text = fmt::format("{} {}\nOps {} to {}, {}", path.empty() ? node.title.get() : path, node.detail,
                           node.first_op, node.end_op - 1, time);
    }
    if (const Finding* problem = document.problem_in(id)) {
        text += fmt::format("\n\n{}: {}", problem->rule, problem->message);
    }
    return tooltip(qt(text));
}

bool node_matches(const Document& document, const OutlineNode& node, const std::string& wanted) {
    const std::string name = node.kind == OutlineNode::Kind::module
                                 ? module_path(document.symbols(), document.run(), node.call)
                                 : node.title.get();
    return lowercase(name + " " + node.detail.get()).find(wanted) != std::string::npos;
}

}  // namespace graphstep
