#include "core/engine/debug/input_source.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/distributed/collective_ops.h"
#include "core/engine/values/array_files.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// An input's values, and the file or run that they come from.
using Given = std::pair<at::Tensor, std::string>;

std::string ports_text(const Run& run) {
    if (run.inputs.size() < 2) {
        return run.inputs.empty() ? "no inputs" : "input.0";
    }
    return fmt::format("input.0 to input.{}", run.inputs.size() - 1);
}

/// NumPy has no bfloat16 or float8, so those come as float32, which must then hold them exactly.
at::Tensor narrowed_if_exact(const at::Tensor& values, c10::ScalarType dtype) {
    if (values.scalar_type() == dtype || values.scalar_type() != npy_dtype(dtype)) {
        return values;
    }
    const DirectDispatch direct;
    const at::Tensor narrow = values.to(dtype);
    return deviation(values, narrow).differing_elements == 0 ? narrow : values;
}

std::vector<Given> read_files(const Replayer& start, const std::vector<std::string>& files) {
    const Run& run = start.plan().run();
    std::vector<Given> given(run.inputs.size());
    for (std::size_t index = 0; index < files.size(); ++index) {
        for (const auto& [key, values] : read_tensors(files[index])) {
            const std::string name = key.empty() ? fmt::format("input.{}", index) : key;
            const auto port = std::ranges::find(run.inputs, name, &Port::name);
            if (port == run.inputs.end()) {
                throw InputError("{} holds {}, but the capture takes {}", files[index], name,
                                 ports_text(run));
            }
            Given& slot = given[port - run.inputs.begin()];
            if (slot.first.defined()) {
                throw InputError("both {} and {} hold {}", slot.second, files[index], name);
            }
            slot = {key.empty() ? narrowed_if_exact(values, start.plan().dtype(port->tensor)) : values,
                    files[index]};
        }
    }
    for (std::size_t index = 0; index < given.size(); ++index) {
        if (!given[index].first.defined()) {
            throw InputError("{} lacks {} ({}); the capture takes {}",
                             files.size() == 1 ? files.front() : "each of the files", run.inputs[index].name,
                             run.inputs[index].path, ports_text(run));
        }
    }
    return given;
}

std::vector<Given> read_run(OpenCapture& open, int index) {
    const Run& run = open.capture().runs[index];
    const std::string name = run_name(open.capture(), index);
    if (run.inputs.size() != open.run().inputs.size()) {
        throw InputError("{} had {}, but the capture takes {}", name,
                         count_text(std::ssize(run.inputs), "input"), ports_text(open.run()));
    }
    std::vector<Given> given;
    for (const Port& port : run.inputs) {
        const Memory memory = open.saved_memory(run.storage_of(port.tensor));
        if (!memory.exists()) {
            throw InputError("the file does not hold {} of {}", port.name, name);
        }
        given.emplace_back(view_of(memory, run.tensors[port.tensor]), name);
    }
    return given;
}

std::vector<at::Tensor> checked(Replayer replayer, const std::vector<Given>& given) {
    const std::vector<Port>& ports = replayer.plan().run().inputs;
    for (std::size_t index = 0; index < ports.size(); ++index) {
        try {
            replayer.set_value(ports[index].tensor, given[index].first);
        } catch (const InputError& error) {
            throw InputError("{} in {} {}", ports[index].name, given[index].second, error.what());
        }
    }
    std::vector<at::Tensor> values;
    for (std::size_t index = 0; index < ports.size(); ++index) {
        if (deviation(given[index].first, replayer.value(ports[index].tensor)).differing_elements > 0) {
            throw InputError(
                "{} shared its memory at capture, with another input or among its own elements, and the "
                "values in {} do not agree there",
                ports[index].name, given[index].second);
        }
        values.push_back(given[index].first);
    }
    return values;
}

std::vector<at::Tensor> input_values(const Replayer& start) {
    std::vector<at::Tensor> values;
    for (const Port& port : start.plan().run().inputs) {
        values.push_back(start.has_value(port.tensor) ? start.value(port.tensor) : at::Tensor());
    }
    return values;
}

ReplayInputs inputs_of_run(OpenCapture& open, int run) {
    const Capture& capture = open.capture();
    const auto received = [&] {
        const Run& own = capture.runs[run];
        return received_memory(own, [&](StorageId id) { return open.saved_memory(own.storages[id]); });
    };
    if (run == capture.main_run) {
        return {run, input_values(open.start()), open.start().state().generators, received()};
    }
    if (run < 0 || run >= std::ssize(capture.runs)) {
        throw InputError("there is no run {}", run);
    }
    return {run, checked(open.start(), read_run(open, run)), open.saved_generators(run), received()};
}

}  // namespace

InputSource::InputSource(OpenCapture& open, const InputChoice& choice)
    : open_(open), kept_replays_(choice.kept_replays), in_turn_(choice.in_turn) {
    const int captured = open.capture().main_run;
    if (!kept_replays_.empty()) {
        std::ranges::for_each(kept_replays_, [&](std::int64_t number) { open.kept_replay(number); });
    } else if (in_turn_) {
        for (int run = captured; run < std::ssize(open.capture().runs); ++run) {
            inputs_.push_back(inputs_of_run(open, run));
        }
    } else if (!choice.files.empty()) {
        inputs_.push_back({no_id, checked(open.start(), read_files(open.start(), choice.files)),
                           open.start().state().generators});
    } else {
        inputs_.push_back(inputs_of_run(open, choice.run == no_id ? captured : choice.run));
    }
}

ReplayInputs InputSource::inputs_for(int replay) const {
    if (replay < std::ssize(kept_replays_)) {
        const Replayer start = open_.start_replay(kept_replays_[replay]);
        return {.values = input_values(start), .generators = start.state().generators, .start = start};
    }
    if (!kept_replays_.empty()) {
        // Nothing is copied in, as when the program launches its graph once more.
        return {.values = std::vector<at::Tensor>(open_.run().inputs.size())};
    }
    if (replay < std::ssize(inputs_)) {
        return inputs_[replay];
    }
    if (in_turn_) {
        throw InputError("the capture holds the inputs of {} only", count_text(std::ssize(inputs_), "call"));
    }
    return {inputs_.front().run, inputs_.front().values};
}

void apply_inputs(Replayer& replayer, const ReplayInputs& inputs) {
    const Run& run = replayer.plan().run();
    if (inputs.values.size() != run.inputs.size()) {
        throw InputError("the captures take different numbers of inputs");
    }
    const DirectDispatch direct;
    for (std::size_t index = 0; index < run.inputs.size(); ++index) {
        const TensorId tensor = run.inputs[index].tensor;
        const at::Tensor& values = inputs.values[index];
        if (values.defined() && values.sizes() != c10::IntArrayRef(run.tensors[tensor].sizes)) {
            throw InputError("the captures take inputs of different shapes");
        }
        // The captured inputs are in place already, and a copy of them could be large.
        if (values.defined() &&
            replayer.state().memory[run.tensors[tensor].storage].address() != Memory::of(values).address()) {
            replayer.set_value(tensor, values.to(replayer.plan().dtype(tensor)));
        }
    }
    replace_received(run, replayer.state(), inputs.received);
    // The states of a CPU's and a GPU's generators differ in size.
    if (inputs.generators && std::ranges::equal(*inputs.generators, replayer.state().generators, {},
                                                &at::Tensor::nbytes, &at::Tensor::nbytes)) {
        replayer.state().generators = *inputs.generators;
    }
}

}  // namespace graphstep
