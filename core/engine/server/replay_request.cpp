#include "core/engine/server/replay_request.h"

#include "core/analysis/stop_point.h"
#include "core/engine/replay/threaded_replay.h"
#include "core/engine/values/array_files.h"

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

Json replay_to_file(Debugger& debugger, const Json& parameters, const ReportProgress& progress) {
    const StopPoint stop = find_stop_point(debugger.symbols(), debugger.run(), parameters.at("until"));
    const int last = debugger.scenario().replays - 1;
    const int cap = parameters.value("streams", 1);
    Replayer replayer = debugger.seek({last, cap == 1 ? stop.position : 0}, progress);
    const int streams = cap == 1 ? 1 : run_on_streams(replayer, last, debugger.open().capture(), cap);
    TensorsByName outputs;
    for (const Port& port : stop.outputs) {
        outputs.emplace(port.name, replayer.value(port.tensor));
    }
    const std::string note = write_tensors(parameters.at("staged").get<std::string>(),
                                           parameters.at("name").get<std::string>(), outputs);
    return {{"ops", last * std::ssize(debugger.run().ops) + stop.position},
            {"tensors", outputs.size()},
            {"streams", streams},
            {"note", note}};
}

}  // namespace graphstep
