#include "core/export/graph_text.h"

#include <spdlog/fmt/fmt.h>

#include "core/analysis/dependencies.h"
#include "core/analysis/graph_outline.h"
#include "core/base/text.h"
#include "core/report/gpu_text.h"
#include "core/trace/describe.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

/// Graphviz reads backslashes and HTML entities in a label, and refuses bytes that are not UTF-8.
std::string dot_string(const std::string& text) {
    std::string quoted = "\"";
    for (const char character : valid_utf8(printable(text))) {
        quoted += character == '"'    ? "\\\""
                  : character == '\\' ? "\\\\"
                  : character == '\n' ? "\\n"
                  : character == '&'  ? "&amp;"
                                      : std::string(1, character);
    }
    return quoted + "\"";
}

void add_dot_nodes(const Outline& outline, NodeId id, const StreamAnalysis& analysis, bool of_dump,
                   std::string& text) {
    const OutlineNode& node = outline[id];
    const std::string indent(2 * node.depth, ' ');
    if (node.kind == OutlineNode::Kind::op) {
        const TaskId task = analysis.graph.task_of_op[node.first_op];
        text += fmt::format(
            "{}{} [label={}{}{}];\n", indent, node.first_op,
            dot_string(fmt::format("{}\nop {}, stream {}{}", node.title, node.first_op,
                                   analysis.schedule.stream_of[task],
                                   of_dump ? "" : ", " + duration_text(analysis.durations_ns[task]))),
            !of_dump && std::ranges::binary_search(analysis.critical.tasks, task) ? ", penwidth=2.5" : "",
            analysis.graph.tasks[task].is_collective ? ", shape=hexagon, style=solid" : "");
        return;
    }
    if (id != Outline::root) {
        text +=
            fmt::format("{0}subgraph cluster_{1} {{\n{0}  label={2};\n", indent, id,
                        dot_string(node.detail.empty() ? node.title.get()
                                                       : fmt::format("{} ({})", node.title, node.detail)));
    }
    for (const NodeId child : node.children) {
        add_dot_nodes(outline, child, analysis, of_dump, text);
    }
    text += id == Outline::root ? "" : indent + "}\n";
}

}  // namespace

std::string graph_json(const Capture& capture, const StreamAnalysis& analysis, bool of_dump) {
    const std::vector<Task>& tasks = analysis.graph.tasks;
    const auto op_ids = [&](const IdList& others) {
        Json ids = Json::array();
        std::ranges::transform(others, std::back_inserter(ids),
                               [&](TaskId other) { return tasks[other].op; });
        return ids;
    };
    const std::vector<std::int64_t> node_times = capture.gpu.node_times();
    const auto nodes_of = [&](OpId op) {
        Json nodes = Json::array();
        for (auto [id, end] = capture.gpu.nodes_of(op); id < end; ++id) {
            nodes.push_back(node_json(capture, id, node_times));
        }
        return nodes;
    };
    // Written task by task: one JSON tree for a million would take gigabytes.
    std::string text = "{\"tasks\": [";
    for (TaskId task = 0; task < std::ssize(tasks); ++task) {
        const Op& op = capture.main().ops[tasks[task].op];
        Json entry{{"id", tasks[task].op},
                   {"name", capture.symbols.operators[op.operator_id].full_name()},
                   {"module", module_path(capture.symbols, capture.main(), op.call)},
                   {"stream", analysis.schedule.stream_of[task]},
                   {"deps", op_ids(analysis.graph.needs[task])},
                   {"waits", op_ids(analysis.schedule.waits[task])}};
        if (!of_dump) {
            entry.update({{"nodes", nodes_of(tasks[task].op)},
                          {"backward", op.backward},
                          {"collective", tasks[task].is_collective},
                          {"time_ns", analysis.durations_ns[task]},
                          {"slack_ns", analysis.critical.slack_ns[task]},
                          {"critical", std::ranges::binary_search(analysis.critical.tasks, task)}});
        }
        text += (task == 0 ? "\n" : ",\n") + json_text(entry);
    }
    return text + "\n]}\n";
}

std::string graph_dot(const Capture& capture, const StreamAnalysis& analysis, bool of_dump) {
    const Run& run = capture.main();
    std::string text = fmt::format(
        "// Solid edges carry data, dotted ones only keep an order, and dashed purple ones are waits between "
        "streams.\n"
        "// Bold boxes are on the critical path, and hexagons are collectives.\n"
        "digraph tasks {{\n  tooltip={};\n  node [shape=box, style=rounded];\n",
        dot_string(capture.options.target));
    add_dot_nodes(build_graph_outline(capture.symbols, run, build_outline(capture)).outline, Outline::root,
                  analysis, of_dump, text);
    const DataFlow flow = data_flow(run);
    for (TaskId task = 0; task < std::ssize(analysis.graph.tasks); ++task) {
        const OpId op = analysis.graph.tasks[task].op;
        for (const TaskId need : analysis.graph.needs[task]) {
            const OpId from = analysis.graph.tasks[need].op;
            const auto data = std::ranges::find(flow.into_op[op], from, &DataEdge::producer);
            const bool carries_data = data != flow.into_op[op].end();
            const bool waits = std::ranges::binary_search(analysis.schedule.waits[task], need);
            if (carries_data || std::ranges::binary_search(analysis.reduced[task], need)) {
                text += fmt::format(
                    "  {} -> {} [label={}{}];\n", from, op,
                    dot_string(carries_data && !of_dump ? shape_text(run.tensors[data->tensor].sizes) : ""),
                    waits          ? ", style=dashed, color=purple"
                    : carries_data ? ""
                                   : ", style=dotted");
            }
        }
    }
    return text + "}\n";
}

}  // namespace graphstep
