#include "core/engine/server/replay_request.h"

#include "core/analysis/stop_point.h"
#include "core/engine/values/array_files.h"

namespace graphstep {

Json replay_to_file(Debugger& debugger, const Json& parameters, const ReportProgress& progress) {
    const StopPoint stop = find_stop_point(debugger.symbols(), debugger.run(), parameters.at("until"));
    const int last = debugger.scenario().replays - 1;
    const Replayer& replayer = debugger.seek({last, stop.position}, progress);
    TensorsByName outputs;
    for (const Port& port : stop.outputs) {
        outputs.emplace(port.name, replayer.value(port.tensor));
    }
    const std::string note = write_tensors(parameters.at("staged").get<std::string>(),
                                           parameters.at("name").get<std::string>(), outputs);
    return {{"ops", last * std::ssize(debugger.run().ops) + stop.position},
            {"tensors", outputs.size()},
            {"note", note}};
}

}  // namespace graphstep
