// Serves `graphstep replay`.

#include "core/debugger/stop_point.h"
#include "core/engine/inspect/tensor_queries.h"
#include "core/engine/replay/threaded_replay.h"
#include "core/engine/server/debug_requests.h"
#include "core/engine/values/array_files.h"
#include "core/engine/values/device.h"

namespace graphstep {
namespace {

/// Runs the whole of one replay on at most `cap` streams, and returns how many it took.
int run_on_streams(Replayer& replayer, int replay, const Capture& capture, int cap) {
    const StreamAnalysis analysis(capture, affordable_streams(cap));
    try {
        ThreadedReplay(replayer.plan(), analysis.graph, analysis.schedule).run(replayer);
    } catch (const ReplayError& error) {
        throw ReplayFailure(error, replay);
    }
    return analysis.schedule.streams;
}

/// Empty unless an output is clearly not what the program got from this kept replay.
std::string unlike_the_programs(const KeptReplay& kept, const Run& run, const TensorsByName& outputs,
                                const ReportProgress& progress) {
    constexpr double rounding = 0.02;
    const std::vector<Port> ports = plotted_outputs(run);
    for (std::size_t index = 0; index < std::min(ports.size(), kept.outputs.size()); ++index) {
        const auto values = outputs.find(ports[index].name);
        const OutputFigures& seen = kept.outputs[index];
        if (values == outputs.end() || !has_numbers(values->second) || values->second.is_complex() ||
            seen.has_infinity() || (seen.nans == 0 && std::isnan(seen.minimum))) {
            continue;
        }
        const TensorStatistics now = statistics_of(Values(Elements(values->second, "")), progress);
        const double allowance = rounding * std::max(std::abs(seen.minimum), std::abs(seen.maximum));
        if ((now.nans > 0) != (seen.nans > 0) || std::abs(now.minimum - seen.minimum) > allowance ||
            std::abs(now.maximum - seen.maximum) > allowance) {
            return fmt::format(
                "{} is not what the program got, which {}. The graph may read unset memory, "
                "race with other work, or hold a kernel that was not recorded",
                ports[index].name,
                seen.nans > 0 ? "had NaN"
                              : fmt::format("ranged from {:.4g} to {:.4g}", seen.minimum, seen.maximum));
        }
    }
    return {};
}

}  // namespace

ReplayResult DebugRequests::serve(const ReplayRequest& request) const {
    const Capture& capture = debugger.open().capture();
    const std::string& until = request.until;
    const StopPoint stop = find_stop_point(capture, until);
    const int last = debugger.scenario().replays - 1;
    const int cap = request.streams;
    TensorsByName outputs;
    const auto take_outputs = [&](const auto& source) {
        for (const Port& port : stop.outputs) {
            outputs.emplace(port.name, source.value(port.tensor));
        }
    };
    int streams = 1;
    std::string warning;
    if (stop.kernel != no_id) {
        take_outputs(debugger.graph_at({last, stop.position}, stop.kernel, progress));
        warning = debugger.kernels(1).warning();
    } else if (capture.on_gpu() && (cap != 1 || (until.empty() && !capture.gpu.nodes.empty()))) {
        const Replayer& start = debugger.seek({last, 0}, progress);
        KernelStepper& kernels = debugger.kernels(cap);
        const GraphReplay& graph =
            kernels.run_to(start, static_cast<KernelId>(kernels.graph_for(start).nodes().size()), false);
        take_outputs(graph);
        streams = graph.streams();
    } else {
        Replayer replayer = debugger.seek({last, cap == 1 ? stop.position : 0}, progress);
        streams = cap == 1 ? 1 : run_on_streams(replayer, last, capture, cap);
        take_outputs(replayer);
    }
    // Another device has other random numbers.
    const bool is_same_device = capture.options.emulated != why_gpu_is_virtual().empty();
    if (const std::vector<std::int64_t>& kept = debugger.scenario().inputs.kept_replays;
        kept.size() == 1 && last == 0 && until.empty() && is_same_device) {
        // Inductor's later results are often scratch space with no defined values.
        KeptReplay replay = debugger.open().kept_replay(kept.front());
        replay.outputs.resize(
            std::min<std::size_t>(replay.outputs.size(), capture.symbols.has_kernels() ? 1 : SIZE_MAX));
        warning = unlike_the_programs(replay, debugger.run(), outputs, progress);
    }
    return {.ops = last * std::ssize(debugger.run().ops) + stop.position,
            .tensors = std::ssize(outputs),
            .streams = streams,
            .on_virtual_gpu = capture.on_gpu() && !why_gpu_is_virtual().empty(),
            .warning = warning,
            .note = write_tensors(request.staged, request.name, outputs)};
}

}  // namespace graphstep
