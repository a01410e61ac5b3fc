// Serves `graphstep replay`.

#include "core/debugger/stop_point.h"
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
    return {.ops = last * std::ssize(debugger.run().ops) + stop.position,
            .tensors = std::ssize(outputs),
            .streams = streams,
            .on_virtual_gpu = capture.on_gpu() && !why_gpu_is_virtual().empty(),
            .warning = warning,
            .note = write_tensors(request.staged, request.name, outputs)};
}

}  // namespace graphstep
