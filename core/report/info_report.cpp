#include "core/report/info_report.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/analysis/imitation.h"
#include "core/base/text.h"
#include "core/report/check_report.h"
#include "core/report/gpu_text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

Json ports_json(const std::vector<PortShape>& ports) {
    Json list = Json::array();
    for (const auto& [port, tensor] : ports) {
        list.push_back(
            {{"name", port.name}, {"path", port.path}, {"dtype", tensor.dtype}, {"shape", tensor.sizes}});
    }
    return list;
}

std::string ports_text(std::string_view title, const std::vector<PortShape>& ports) {
    std::string text = ports.empty() ? "" : fmt::format("\n{}\n", title);
    for (std::size_t index = 0; index < std::min(ports.size(), listed_rows); ++index) {
        const auto& [port, tensor] = ports[index];
        const std::string row = fmt::format("{:<32} {:<26} {}", port.name, tensor_text(tensor), port.path);
        text += fmt::format("  {}\n", trimmed(row));
    }
    return ports.size() > listed_rows ? text + fmt::format("  and {} more\n", ports.size() - listed_rows)
                                      : text;
}

Json replay_json(const KeptReplay& replay, const Run& run) {
    Json json{{"replay", replay.number}, {"reason", replay.reason}, {"outputs", Json::array()}};
    const std::vector<Port> ports = plotted_outputs(run);
    for (std::size_t index = 0; index < std::min(ports.size(), replay.outputs.size()); ++index) {
        json["outputs"]
            .emplace_back(replay.outputs[index])
            .update({{"name", ports[index].name}, {"path", ports[index].path}});
    }
    return json;
}

std::string replay_text(const KeptReplay& replay, const Run& run) {
    std::string text =
        fmt::format("\nReplay {} ({}), as the program got it\n", replay.number, reason_text(replay.reason));
    const std::vector<Port> ports = plotted_outputs(run);
    for (std::size_t index = 0; index < std::min(ports.size(), replay.outputs.size()); ++index) {
        text += fmt::format("  {:<32} {:<26} {}\n", ports[index].name, figures_text(replay.outputs[index]),
                            ports[index].path);
    }
    return text;
}

}  // namespace

Json info_json(const CaptureSummary& summary, const KeptReplay* replay) {
    const auto& [capture, statistics, format_version] = summary;
    const Run& run = capture.main();
    Json json = check_json(capture);
    json.update(stream_json(capture, statistics));
    json["gpu"] = gpu_json(capture, true);
    json.update({{"kind", "capture"},
                 {"has_kernels", capture.symbols.has_kernels()},
                 {"format_version", format_version},
                 {"environment", capture.environment},
                 {"backward_ops", statistics.backward_ops},
                 {"tasks", statistics.schedule.tasks},
                 {"module_calls", run.calls.size()},
                 {"state_bytes", statistics.state_bytes},
                 {"has_tensors", run.has_state},
                 {"tensor_log", capture.tensor_log.empty() ? Json() : Json(capture.tensor_log)},
                 {"remote", capture.options.remote.host.empty() ? Json() : Json(capture.options.remote)},
                 {"inputs", ports_json(statistics.inputs)},
                 {"outputs", ports_json(statistics.outputs)},
                 {"recorded_time_ns", run.duration_ns},
                 {"replay_time_ns",
                  capture.replay_timing.replays > 0 ? Json(capture.replay_timing.duration_ns) : Json()},
                 {"replay", replay != nullptr ? replay_json(*replay, run) : Json()},
                 {"operators", Json::array()}});
    for (const OperatorTotal& total : statistics.operators) {
        json["operators"].push_back(
            {{"name", total.name}, {"calls", total.calls}, {"time_ns", total.duration_ns}});
    }
    return json;
}

std::string info_text(const CaptureSummary& summary, const KeptReplay* replay) {
    const auto& [capture, statistics, format_version] = summary;
    const Run& run = capture.main();
    const Environment& environment = capture.environment;
    const Remote& remote = capture.options.remote;
    std::string text = check_text(capture) + gpu_text(capture, true) + "\n";
    text += fmt::format("Made with  graphstep {}, PyTorch {}, Python {}\n", environment.graphstep,
                        environment.torch, environment.python);
    text += fmt::format("Machine    {}\n", machine_text(capture));
    if (const std::string rank = rank_text(environment.job); !rank.empty()) {
        text += fmt::format("Job        {}\n", rank);
    }
    text += fmt::format("Ops        {} in all, {} that launch work, {} in the backward pass\n",
                        run.ops.size(), statistics.schedule.tasks, statistics.backward_ops);
    text += fmt::format(
        "State      {}, {}\n", bytes_text(statistics.state_bytes),
        run.has_state ? "saved for replay" + (capture.tensor_log.empty() ? "" : " in " + capture.tensor_log)
        : !remote.file.empty() ? fmt::format("kept on {}, in {}", remote.host, remote.file)
                               : "not saved, so this file cannot be replayed");
    text += capture.kept_replays.empty()
                ? ""
                : fmt::format("Replays    {} kept\n", kept_numbers_text(capture, true));
    text += fmt::format("Time       {} while recording", duration_text(run.duration_ns));
    if (const ReplayTiming& timing = capture.replay_timing; timing.replays > 0) {
        text +=
            fmt::format(", {} in replay (median of {})", duration_text(timing.duration_ns), timing.replays);
    }
    text += "\n" + ports_text("Inputs", statistics.inputs) + ports_text("Outputs", statistics.outputs);
    text += replay != nullptr ? replay_text(*replay, run) : "";
    std::vector<OperatorTotal> totals = statistics.operators;
    totals.resize(std::min(totals.size(), listed_rows));
    text += totals.empty() ? "" : "\nOperators by recorded time\n";
    for (const OperatorTotal& total : totals) {
        text += fmt::format("  {:<48} {:>10} {:>12}\n", total.name, duration_text(total.duration_ns),
                            count_text(total.calls, "call"));
    }
    return printable(text) + stream_text(capture, statistics, true);
}

}  // namespace graphstep
