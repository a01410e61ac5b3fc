#include "core/report/gpu_text.h"

#include <spdlog/fmt/ranges.h>

#include "core/base/text.h"
#include "core/rules/gpu_rules.h"
#include "core/trace/describe.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

constexpr std::size_t listed_kernels = 8;

const char* execution_title(Execution execution) {
    return std::array{"Eager", "The model's own graph", "Graph, 1 stream", "Graph on streams"}.at(
        static_cast<int>(execution));
}

std::string trial_text(const Capture& capture, const GraphTrial& trial) {
    if (!trial.captured()) {
        return "cannot be captured: " + trial.error;
    }
    const GraphAgreement agreement = graph_agreement(capture, trial);
    const double distance = agreement.output == nullptr ? 0 : agreement.output->deviation.relative();
    const std::string outcome =
        agreement.output == nullptr ? "equal eager bit for bit"
        : agreement.kind == ValueVerdict::Kind::real
            ? fmt::format("do NOT equal eager: {} differs in {}", agreement.output->name,
                          run_name(capture, agreement.run))
        : distance <= kernel_allowance(agreement.output->dtype)
            ? fmt::format("equal eager but for rounding, up to {:.2g} of the scale", distance)
            : fmt::format("equal eager but for run-to-run noise, up to {:.2g} in {}",
                          agreement.output->deviation.largest, agreement.output->name);
    return fmt::format("{}{}; its replays ({}) {}", count_text(trial.nodes, "node"),
                       trial.streams > 1 ? " on " + count_text(trial.streams, "stream") : "",
                       trial.replays.size(), outcome);
}

std::int64_t timed_on_device(const GpuReport& gpu, Execution execution) {
    return std::ranges::count_if(gpu.events, [&](const GpuEvent& event) {
        return event.execution == execution && event.kind != GpuEventKind::host_call;
    });
}

std::string longest_kernels_text(const Capture& capture) {
    const std::vector<std::int64_t> times = capture.gpu.node_times();
    std::map<std::string, std::pair<std::int64_t, std::int64_t>> totals;
    for (std::size_t id = 0; id < times.size(); ++id) {
        if (times[id] >= 0) {
            auto& [time, count] = totals[node_title(capture.gpu.nodes[id])];
            time += times[id];
            ++count;
        }
    }
    std::vector<std::pair<std::string, std::pair<std::int64_t, std::int64_t>>> rows(totals.begin(),
                                                                                    totals.end());
    std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second; });
    std::string text = rows.empty() ? "" : "\nKernels by time in the one-stream graph\n";
    for (const auto& [name, total] : std::span(rows).first(std::min(rows.size(), listed_kernels))) {
        text += fmt::format("  {:<56} {:>10} {:>12}\n", name, duration_text(total.first),
                            count_text(total.second, "node"));
    }
    return text;
}

Json trial_json(const Capture& capture, const GraphTrial& trial) {
    const GraphAgreement agreement = graph_agreement(capture, trial);
    if (!trial.captured()) {
        return {{"graph", trial.execution},
                {"captured", false},
                {"error", trial.error},
                {"error_code", trial.error_code}};
    }
    return {{"graph", trial.execution},
            {"captured", true},
            {"nodes", trial.nodes},
            {"streams", trial.streams},
            {"replays", trial.replays.size()},
            {"agreement", name_of(agreement.kind)}};
}

}  // namespace

std::vector<Fact> gpu_facts(const Capture& capture) {
    if (!capture.on_gpu() || capture.environment.gpu.empty()) {
        return {};
    }
    const GpuReport& gpu = capture.gpu;
    std::vector<Fact> facts{{"GPU", machine_text(capture)}};
    for (const GraphTrial& trial : gpu.trials) {
        facts.push_back({execution_title(trial.execution), trial_text(capture, trial)});
    }
    std::vector<std::string> traces;
    traces.reserve(gpu.traces.size());
    for (const GpuTrace& trace : gpu.traces) {
        traces.push_back(
            fmt::format("{} {}{}", timed_on_device(gpu, trace.execution), name_of(trace.execution),
                        trace_gaps_text(trace).empty() ? "" : " (" + trace_gaps_text(trace) + ")"));
    }
    if (!traces.empty()) {
        facts.push_back({capture.options.emulated ? "Timed on the CPU" : "Timed by CUPTI",
                         fmt::format("kernels, copies and fills: {}", fmt::join(traces, ", "))});
    }
    if (!gpu.untimed_because.empty()) {
        facts.push_back({"No kernel times", gpu.untimed_because});
    }
    return facts;
}

std::string gpu_text(const Capture& capture, bool detailed) {
    std::string text;
    for (const auto& [name, value] : gpu_facts(capture)) {
        text += fmt::format("  {:<22} {}\n", name, value);
    }
    return printable(detailed ? text + longest_kernels_text(capture) : text);
}

std::string nodes_text(const Capture& capture) {
    const std::vector<CudaNode>& nodes = capture.gpu.nodes;
    const std::vector<std::int64_t> times = capture.gpu.node_times();
    const Run& run = capture.main();
    std::string text;
    for (std::size_t id = 0; id < nodes.size(); ++id) {
        if (id == 0 || nodes[id - 1].op != nodes[id].op) {
            const Frame* place = user_frame(capture.symbols, source_stack(run, run.ops[nodes[id].op]));
            text += op_text(capture.symbols, run, nodes[id].op) +
                    (place != nullptr ? ", " + place->short_location() : "") + "\n";
        }
        text += fmt::format("  {:>6} {:>10}  {} {}\n", id, times[id] < 0 ? "" : duration_text(times[id]),
                            node_title(nodes[id]), launch_text(nodes[id]));
    }
    for (const UnrecordedWork& work : capture.gpu.unrecorded) {
        const Frame* place = user_frame(work.after.stack);
        text += fmt::format("outside any op, in the model's own graph only{}\n",
                            place != nullptr ? ", after " + place->short_location() : "");
        for (const CudaNode& node : work.nodes) {
            text += fmt::format("{:<21}{} {}\n", "", node_title(node), launch_text(node));
        }
    }
    return printable(text);
}

Json node_json(const Capture& capture, KernelId id, const std::vector<std::int64_t>& times_ns) {
    const CudaNode& node = capture.gpu.nodes[id];
    const Run& run = capture.main();
    const Op& op = run.ops[node.op];
    const Frame* place = user_frame(capture.symbols, source_stack(run, op));
    Json json = node;
    json.update({{"id", id},
                 {"title", node_title(node)},
                 {"module", module_path(capture.symbols, run, op.call)},
                 {"file", place != nullptr ? Json(place->file) : Json()},
                 {"line", place != nullptr ? Json(place->line) : Json()},
                 {"time_ns", times_ns[id] < 0 ? Json() : Json(times_ns[id])}});
    return json;
}

Json gpu_json(const Capture& capture, bool with_nodes) {
    if (!capture.on_gpu()) {
        return {};
    }
    const GpuReport& gpu = capture.gpu;
    Json json{{"name", capture.environment.gpu},
              {"graphs", Json::array()},
              {"traces", Json::array()},
              {"unrecorded", Json::array()},
              {"untimed_because", gpu.untimed_because.empty() ? Json() : Json(gpu.untimed_because)},
              {"fault", gpu.fault.code == 0 ? Json() : Json(gpu.fault)}};
    for (const GraphTrial& trial : gpu.trials) {
        json["graphs"].push_back(trial_json(capture, trial));
    }
    for (const GpuTrace& trace : gpu.traces) {
        json["traces"].emplace_back(trace)["timed"] = timed_on_device(gpu, trace.execution);
    }
    for (const UnrecordedWork& work : gpu.unrecorded) {
        for (const CudaNode& node : work.nodes) {
            json["unrecorded"].push_back(
                {{"kind", node.kind},
                 {"name", node.name},
                 {"grid", node.grid},
                 {"block", node.block},
                 {"after_op", work.after.op == no_id ? Json() : Json(work.after.op)}});
        }
    }
    if (with_nodes) {
        const std::vector<std::int64_t> times = gpu.node_times();
        Json& nodes = json["nodes"] = Json::array();
        for (KernelId id = 0; id < std::ssize(gpu.nodes); ++id) {
            nodes.push_back(node_json(capture, id, times));
        }
    }
    return json;
}

}  // namespace graphstep
