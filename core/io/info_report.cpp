#include "core/io/info_report.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/analysis/imitation.h"
#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "core/io/check_report.h"
#include "core/io/gpu_text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr std::size_t listed_rows = 8;

struct OperatorTotal {
    std::string name;
    std::int64_t calls = 0;
    std::int64_t duration_ns = 0;
};

std::vector<OperatorTotal> slowest_operators(const Capture& capture) {
    std::vector<OperatorTotal> totals;
    totals.reserve(capture.symbols.operators.size());
    for (const Operator& entry : capture.symbols.operators) {
        totals.push_back({entry.full_name()});
    }
    for (const Op& op : capture.main().ops) {
        ++totals[op.operator_id].calls;
        totals[op.operator_id].duration_ns += op.time.duration_ns;
    }
    std::erase_if(totals, [](const OperatorTotal& total) { return total.calls == 0; });
    std::ranges::stable_sort(totals, std::greater(), &OperatorTotal::duration_ns);
    return totals;
}

std::int64_t state_bytes(const Run& run) {
    std::int64_t bytes = 0;
    for (const Storage& storage : run.storages) {
        bytes += storage.origin == StorageOrigin::state ? storage.bytes : 0;
    }
    return bytes;
}

Json ports_json(const Run& run, const std::vector<Port>& ports) {
    Json list = Json::array();
    for (const Port& port : ports) {
        const Tensor& tensor = run.tensors[port.tensor];
        list.push_back(
            {{"name", port.name}, {"path", port.path}, {"dtype", tensor.dtype}, {"shape", tensor.sizes}});
    }
    return list;
}

std::string ports_text(std::string_view title, const Run& run, const std::vector<Port>& ports) {
    std::string text = ports.empty() ? "" : fmt::format("\n{}\n", title);
    for (std::size_t index = 0; index < std::min(ports.size(), listed_rows); ++index) {
        const Port& port = ports[index];
        const std::string row =
            fmt::format("{:<32} {:<26} {}", port.name, tensor_text(run.tensors[port.tensor]), port.path);
        text += fmt::format("  {}\n", trimmed(row));
    }
    return ports.size() > listed_rows ? text + fmt::format("  and {} more\n", ports.size() - listed_rows)
                                      : text;
}

}  // namespace

Json info_json(const Capture& capture, int stream_cap) {
    const Run& run = capture.main();
    Json json = check_json(capture);
    json.update(stream_json(capture, stream_cap));
    json["gpu"] = gpu_json(capture, true);
    json.update({{"kind", "capture"},
                 {"format_version", format_version_of(capture)},
                 {"environment", capture.environment},
                 {"backward_ops", std::ranges::count(run.ops, true, &Op::backward)},
                 {"tasks", std::ranges::count(run.ops, OpKind::work, &Op::kind)},
                 {"module_calls", run.calls.size()},
                 {"state_bytes", state_bytes(run)},
                 {"has_tensors", run.has_state},
                 {"remote", capture.options.remote.host.empty() ? Json() : Json(capture.options.remote)},
                 {"inputs", ports_json(run, run.inputs)},
                 {"outputs", ports_json(run, run.outputs)},
                 {"recorded_time_ns", run.duration_ns},
                 {"replay_time_ns",
                  capture.replay_timing.replays > 0 ? Json(capture.replay_timing.duration_ns) : Json()},
                 {"operators", Json::array()}});
    for (const OperatorTotal& total : slowest_operators(capture)) {
        json["operators"].push_back(
            {{"name", total.name}, {"calls", total.calls}, {"time_ns", total.duration_ns}});
    }
    return json;
}

std::string info_text(const Capture& capture, int stream_cap) {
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
                        run.ops.size(), std::ranges::count(run.ops, OpKind::work, &Op::kind),
                        std::ranges::count(run.ops, true, &Op::backward));
    text += fmt::format("State      {}, {}\n", bytes_text(state_bytes(run)),
                        run.has_state          ? "saved for replay"
                        : !remote.file.empty() ? fmt::format("kept on {}, in {}", remote.host, remote.file)
                                               : "not saved, so this file cannot be replayed");
    text += fmt::format("Time       {} while recording", duration_text(run.duration_ns));
    if (const ReplayTiming& timing = capture.replay_timing; timing.replays > 0) {
        text +=
            fmt::format(", {} in replay (median of {})", duration_text(timing.duration_ns), timing.replays);
    }
    text += "\n" + ports_text("Inputs", run, run.inputs) + ports_text("Outputs", run, run.outputs);
    std::vector<OperatorTotal> totals = slowest_operators(capture);
    totals.resize(std::min(totals.size(), listed_rows));
    text += totals.empty() ? "" : "\nOperators by recorded time\n";
    for (const OperatorTotal& total : totals) {
        text += fmt::format("  {:<48} {:>10} {:>12}\n", total.name, duration_text(total.duration_ns),
                            count_text(total.calls, "call"));
    }
    return printable(text) + stream_text(capture, stream_cap, true);
}

}  // namespace graphstep
