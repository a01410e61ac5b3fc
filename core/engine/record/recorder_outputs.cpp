// The end of a recording: which tensors leave the run, and what the model calls them.

#include <spdlog/fmt/fmt.h>

#include "core/engine/record/recorder.h"

namespace graphstep {
namespace {

constexpr std::string_view gradient_suffix = ".grad";

const Tensor& largest_view(const Run& run, StorageId storage) {
    return *std::ranges::max_element(run.tensors, {}, [&](const Tensor& tensor) {
        return tensor.storage == storage ? tensor.element_count() : -1;
    });
}

}  // namespace

void Recorder::add_output(std::string name, std::string path, const at::Tensor& tensor) {
    recording_.run.outputs.push_back(
        {std::move(name), std::move(path), tensors_.intern(tensor, StorageOrigin::state)});
    recording_.outputs.push_back(tensor);
}

void Recorder::add_state_outputs(const std::vector<NamedTensor>& state) {
    Run& run = recording_.run;
    std::vector<bool> written(run.storages.size());
    for (const Op& op : run.ops) {
        for (const StorageId storage : op.writes) {
            written[storage] = true;
        }
    }
    std::vector<bool> covered(run.storages.size());
    // A sharded model frees its whole weights by resizing their storages.
    for (const auto& [storage, live, before] : recording_.undo_log.writes) {
        if (live.size() < std::max(before.size(), run.storages[storage].bytes)) {
            written[storage] = false;
            covered[storage] = true;
        }
    }
    for (const bool gradients : {true, false}) {
        for (const auto& [name, tensor, on_host] : state) {
            const StorageId storage = tensors_.find_storage(tensor);
            if (storage == no_id || name.ends_with(gradient_suffix) != gradients) {
                continue;
            }
            Storage& described = run.storages.edit(storage);
            if (described.name.empty()) {
                described.name = name;
            }
            if (written[storage] && (gradients || described.origin == StorageOrigin::state)) {
                add_output(gradients ? "grad." + name.substr(0, name.size() - gradient_suffix.size())
                                     : "state." + name,
                           name, tensor);
                covered[storage] = true;
            }
        }
    }
    // Written memory that the model has no name for, such as an input, counts all the same.
    for (const auto& [storage, live, before] : recording_.undo_log.writes) {
        if (!covered[storage]) {
            const auto input = std::ranges::find(
                run.inputs, storage, [&](const Port& port) { return run.tensors[port.tensor].storage; });
            const bool is_input = input != run.inputs.end();
            const Tensor tensor = is_input ? run.tensors[input->tensor] : largest_view(run, storage);
            add_output("state." + (is_input ? input->name : fmt::format("unnamed.{}", storage)),
                       run.storages[storage].name, view_of(live, tensor));
        }
    }
}

Recording Recorder::finish(bool finished, const std::vector<NamedTensor>& outputs,
                           const std::vector<NamedTensor>& state) && {
    const std::scoped_lock lock(context_.mutex);
    Run& run = recording_.run;
    run.finished = finished;
    for (const NamedTensor& output : outputs) {
        add_output(fmt::format("output.{}", run.outputs.size()), output.name, output.tensor);
    }
    add_state_outputs(state);
    tensors_.note_living_identities();
    share_rows(true);
    return std::move(recording_);
}

}  // namespace graphstep
