#include "core/engine/server/replay_request.h"

#include "core/analysis/stop_point.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/server/array_files.h"
#include "core/engine/values/compare.h"

namespace graphstep {
namespace {

std::string inputs_text(const Run& run) {
    if (run.inputs.size() < 2) {
        return run.inputs.empty() ? "no inputs" : "input.0";
    }
    return fmt::format("input.0 to input.{}", run.inputs.size() - 1);
}

void set_inputs(Replayer& replayer, const std::string& file) {
    const Run& run = replayer.plan().run();
    const TensorsByName given = read_tensors(file);
    for (const auto& [name, values] : given) {
        if (std::ranges::find(run.inputs, name, &Port::name) == run.inputs.end()) {
            throw InputError("{} holds {}, but the capture takes {}", file, name, inputs_text(run));
        }
    }
    for (const Port& port : run.inputs) {
        if (!given.contains(port.name)) {
            throw InputError("{} lacks {} ({}); the capture takes {}", file, port.name, port.path,
                             inputs_text(run));
        }
        try {
            replayer.set_value(port.tensor, given.at(port.name));
        } catch (const InputError& error) {
            throw InputError("{} in {} {}", port.name, file, error.what());
        }
    }
    for (const Port& port : run.inputs) {
        if (deviation(given.at(port.name), replayer.value(port.tensor)).differing_elements > 0) {
            throw InputError(
                "{} shared its memory at capture, with another input or among its own elements, and the "
                "values in "
                "{} do not agree there",
                port.name, file);
        }
    }
}

}  // namespace

Json replay_to_file(const OpenCapture& open, const Json& parameters, const ReportProgress& progress) {
    const StopPoint stop = find_stop_point(open.capture().symbols, open.run(), parameters.at("until"));
    Replayer replayer = open.start();
    if (const std::string file = parameters.at("inputs"); !file.empty()) {
        set_inputs(replayer, file);
    }
    try {
        replayer.run_to(stop.position, [&](OpId op) { progress("Replaying", (op + 1.0) / stop.position); });
    } catch (const ReplayError& error) {
        if (error.cause == ReplayError::Cause::capture) {
            throw;
        }
        return {{"failure", error.what()}, {"raised", error.cause == ReplayError::Cause::raised}};
    }
    TensorsByName outputs;
    for (const Port& port : stop.outputs) {
        outputs.emplace(port.name, replayer.value(port.tensor));
    }
    write_tensors(parameters.at("save").get<std::string>(), outputs);
    return {{"ops", stop.position}, {"tensors", outputs.size()}};
}

}  // namespace graphstep
