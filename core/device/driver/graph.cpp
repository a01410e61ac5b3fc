#include "core/device/driver/graph.h"

#include <sstream>

#include "core/device/driver/errors.h"

namespace graphstep::device {

CudaNode copy_node(bool from_device, bool to_device, std::size_t size) {
    return {.kind = CudaNodeKind::copy,
            .name = !to_device    ? "to host"
                    : from_device ? "on device"
                                  : "to device",
            .bytes = static_cast<std::int64_t>(size)};
}

void Executable::set_enabled(const Node& node, bool enabled) {
    if (!node.work.description.can_be_disabled() || node.id >> 32 != graph->id) {
        fail(cuda_error::invalid_value);
    }
    disabled.at(node.position()) = !enabled;
}

std::string dot_text(const Graph& graph) {
    std::ostringstream text;
    const auto name = [&](const Node& node) {
        return "\"graph_" + std::to_string(graph.id) + "_node_" + std::to_string(node.position()) + "\"";
    };
    text << "digraph dot {\nsubgraph cluster_" << graph.id << " {\nlabel=\"graph_" << graph.id
         << "\" graph[style=\"dashed\"];\n";
    for (const Node& node : graph.nodes) {
        const CudaNode& work = node.work.description;
        text << name(node) << R"([style="bold" shape="record" label="{)"
             << (work.kind == CudaNodeKind::kernel      ? "KERNEL"
                 : work.kind == CudaNodeKind::copy      ? "MEMCPY"
                 : work.kind == CudaNodeKind::fill      ? "MEMSET"
                 : work.kind == CudaNodeKind::host_call ? "HOST"
                 : work.name == "wait"                  ? "EVENT_WAIT"
                                                        : "EVENT_RECORD")
             << "\n| {ID | " << node.position();
        if (work.kind == CudaNodeKind::kernel) {
            text << " | " << work.name << R"(\<\<\<)" << work.grid[0] << ',' << work.block[0]
                 << R"(,0\>\>\>)";
        }
        text << "}\n}\"];\n";
        for (const Node* need : node.needs) {
            text << name(*need) << " -> " << name(node) << ";\n";
        }
    }
    text << "}\n}\n";
    return text.str();
}

}  // namespace graphstep::device
