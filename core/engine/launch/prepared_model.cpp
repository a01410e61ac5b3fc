#include "core/engine/launch/prepared_model.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/launch/batch_norm_folding.h"
#include "core/engine/replay/stored_state.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"
#include "core/engine/values/residence.h"
#include "core/trace/describe.h"

namespace graphstep {

PreparedModel::PreparedModel(const Capture& capture, const Recording& captured, PrepareOptions options)
    : capture_(capture),
      options_(std::move(options)),
      recorded_(captured.run),
      live_{captured.live_state(), captured.generators} {
    recorded_.outputs.resize(options_.outputs + options_.gradients);
    for (StorageId id = 0; id < std::ssize(recorded_.storages); ++id) {
        if (recorded_.storages[id].origin == StorageOrigin::state) {
            storage_at_.emplace(live_.values.memory[id].address(), id);
        } else {
            live_.values.memory[id] = captured.state.memory[id];
        }
    }
    build();
}

void PreparedModel::build() {
    vacate(nullptr);
    for (Pass* pass : {&backward_, &forward_}) {
        pass->launcher.reset();
    }
    Run run = recorded_;
    RunState state = live_.values;
    if (options_.fold_batch_norm) {
        folded_norms_ = fold_batch_norms(capture_.symbols, run, state);
        rewritten_state_ = state;
    }
    const bool trains = options_.backward_op != no_id;
    const std::vector<TensorId> seeds = seed_tensors(run, state);
    passes_ = trains ? split_passes(std::move(run), options_.backward_op, options_.outputs, seeds)
                     : Passes{std::move(run)};
    forward_writes_ = written_storages(passes_.forward);
    start(forward_, passes_.forward, state);
    if (trains) {
        find_seeds_of_gradients();
        start(backward_, passes_.backward, std::move(state));
    }
}

/// A seed that no op used is added, so that each has its port.
std::vector<TensorId> PreparedModel::seed_tensors(Run& run, RunState& state) const {
    std::vector<TensorId> ids;
    for (const at::Tensor& seed : options_.seeds) {
        StorageId storage = state_storage(seed);
        if (storage == no_id) {
            storage = static_cast<StorageId>(run.storages.size());
            state.memory.push_back(Memory::of(seed));
            run.storages.push_back({.origin = StorageOrigin::state, .bytes = state.memory.back().size()});
        }
        const Tensor described{storage, std::string(dtype_name(seed.scalar_type())), 0, seed.sizes().vec(),
                               seed.strides().vec()};
        ids.push_back(static_cast<TensorId>(std::ranges::find(run.tensors, described) - run.tensors.begin()));
        if (ids.back() == std::ssize(run.tensors)) {
            run.tensors.push_back(described);
        }
    }
    return ids;
}

void PreparedModel::start(Pass& pass, const Run& run, RunState state) {
    const ReplayPlan& plan =
        pass.plan.emplace(capture_.symbols, run, ReplayPlan::Source::this_process, device_of(capture_));
    if (!capture_.on_gpu()) {
        pass.launcher = make_cpu_launcher(plan, {std::move(state), live_.generators});
        return;
    }
    // The backward graph reads what was saved where the forward graph leaves it. Its warm-up needs real
    // values there, such as indices that are in range.
    std::optional<Replayer> forward_pass;
    if (&pass == &backward_) {
        forward_pass.emplace(*forward_.plan, state).run_to(static_cast<OpId>(passes_.forward.ops.size()));
    }
    for (std::size_t port = 0; port < run.inputs.size(); ++port) {
        const StorageId storage = run.tensors[run.inputs[port].tensor].storage;
        if (forward_pass && port >= options_.seeds.size()) {
            state.memory[storage] = forward_.launcher->fixed_memory(storage);
            state.memory[storage].copy_from(forward_pass->state().memory[storage]);
        } else {
            state.memory[storage] = state.memory[storage].clone();
        }
    }
    forward_pass.reset();
    pass.launcher = make_graph_launcher(plan, {std::move(state), live_.generators}, options_.streams);
}

void PreparedModel::find_seeds_of_gradients() {
    const Run& run = passes_.backward;
    const auto storage_of = [&](const Port& port) { return run.tensors[port.tensor].storage; };
    backward_reads_.assign(run.storages.size(), false);
    seeds_of_gradient_.assign(run.outputs.size(), {});
    for (std::size_t seed = 0; seed < options_.seeds.size(); ++seed) {
        std::vector<bool> reached(run.storages.size());
        reached[storage_of(run.inputs[seed])] = true;
        for (const Op& op : run.ops) {
            std::ranges::for_each(op.reads, [&](StorageId storage) { backward_reads_[storage] = true; });
            if (std::ranges::any_of(op.reads, [&](StorageId storage) { return reached[storage]; })) {
                std::ranges::for_each(op.writes, [&](StorageId storage) { reached[storage] = true; });
            }
        }
        for (std::size_t gradient = 0; gradient < run.outputs.size(); ++gradient) {
            seeds_of_gradient_[gradient].push_back(reached[storage_of(run.outputs[gradient])]);
        }
    }
}

void PreparedModel::require_recorded_form(const std::vector<at::Tensor>& inputs) const {
    if (inputs.size() != recorded_.inputs.size()) {
        throw InputError("the call has {}, but the model was prepared for {}",
                         count_text(std::ssize(inputs), "tensor"), recorded_.inputs.size());
    }
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        const Port& port = recorded_.inputs[index];
        const at::Tensor& input = inputs[index];
        const Tensor& recorded = recorded_.tensors[port.tensor];
        const Storage& storage = recorded_.storages[recorded.storage];
        const c10::Device device = forward_.plan->device_of(storage);
        if (is_opaque(input) != storage.opaque && !input.is_meta()) {
            throw InputError("{} has another layout or class than the model was prepared for", port.path);
        }
        if (input.scalar_type() != forward_.plan->dtype(port.tensor) ||
            (!input.is_nested() && input.sizes() != c10::IntArrayRef(recorded.sizes))) {
            const Tensor given{.dtype = std::string(dtype_name(input.scalar_type())),
                               .sizes = input.sizes().vec()};
            throw InputError("{} is {}, but the model was prepared for {}", port.path, tensor_text(given),
                             tensor_text(recorded));
        }
        if (input.device() != device) {
            throw InputError("{} is on {}, but the model was prepared for {}", port.path,
                             input.device().str(), device.str());
        }
    }
}

void PreparedModel::vacate(const std::shared_ptr<SavedValues>& next) {
    if (const std::shared_ptr<SavedValues> earlier = resident_.lock(); earlier && earlier != next) {
        const DirectDispatch direct;
        for (at::Tensor& tensor : earlier->tensors) {
            tensor = tensor.clone();
        }
    }
    resident_ = capture_.on_gpu() ? next : nullptr;
}

void PreparedModel::label(const Run& run, const std::vector<at::Tensor>& outputs) const {
    for (std::size_t port = 0; capture_.options.emulated && port < outputs.size(); ++port) {
        if (residence_of(outputs[port]) == Residence::unknown) {
            set_residence(outputs[port], run.storage_of(run.outputs[port].tensor).on_host
                                             ? Residence::host
                                             : Residence::device);
        }
    }
}

std::pair<std::vector<at::Tensor>, std::shared_ptr<SavedValues>> PreparedModel::forward(
    std::vector<at::Tensor> inputs) {
    const std::scoped_lock lock(mutex_);
    require_recorded_form(inputs);
    auto saved = std::make_shared<SavedValues>();
    vacate(saved);
    std::vector<at::Tensor> outputs =
        forward_.launcher->launch(std::move(inputs), options_.copy_outputs ? options_.outputs : 0);
    for (auto tensor = outputs.begin() + options_.outputs; tensor != outputs.end(); ++tensor) {
        // One that is also an output will get a gradient function, which holds these.
        saved->tensors.push_back(tensor->tensor_data());
    }
    outputs.resize(options_.outputs);
    label(passes_.forward, outputs);
    return {std::move(outputs), std::move(saved)};
}

std::vector<at::Tensor> PreparedModel::backward(const std::vector<std::optional<at::Tensor>>& given,
                                                const std::shared_ptr<SavedValues>& saved, bool retained) {
    const std::scoped_lock lock(mutex_);
    if (std::ssize(saved->tensors) != passes_.saved) {
        throw std::runtime_error(
            "Trying to backward through a prepared model a second time; give retain_graph=True the first "
            "time");
    }
    std::vector<at::Tensor> seeds;
    for (std::size_t seed = 0; seed < options_.seeds.size(); ++seed) {
        const DirectDispatch direct;
        seeds.push_back(given.at(seed) ? *given[seed] : options_.seeds[seed].clone().zero_());
    }
    if (resident_.lock() != saved) {
        vacate(nullptr);
    }
    std::ranges::copy(saved->tensors, std::back_inserter(seeds));
    if (!retained) {
        saved->tensors.clear();
    }
    std::vector<at::Tensor> gradients = backward_.launcher->launch(std::move(seeds), options_.gradients);
    label(passes_.backward, gradients);
    for (std::size_t gradient = 0; gradient < gradients.size(); ++gradient) {
        const std::vector<bool>& sources = seeds_of_gradient_[gradient];
        const bool has_source = std::ranges::count(sources, true) > 0;
        if (has_source &&
            std::ranges::equal(sources, given, [](bool used, const auto& seed) { return !(used && seed); })) {
            gradients[gradient].reset();
        }
    }
    return gradients;
}

StorageId PreparedModel::state_storage(const at::Tensor& tensor) const {
    const auto found = storage_at_.find(Memory::of(tensor).address());
    return found == storage_at_.end() ? no_id : found->second;
}

void PreparedModel::move_state(const std::vector<std::pair<StorageId, at::Tensor>>& moves) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [storage, tensor] : moves) {
        live_.values.memory.at(storage) = Memory::starting_at(tensor);
    }
    build();
}

StorageId PreparedModel::input_storage(int port) const {
    return recorded_.tensors[recorded_.inputs.at(port).tensor].storage;
}

StorageId PreparedModel::output_storage(int port) const {
    return recorded_.tensors[recorded_.outputs.at(port).tensor].storage;
}

bool PreparedModel::backward_reads(StorageId storage) const {
    return storage < std::ssize(backward_reads_) && backward_reads_[storage];
}

void PreparedModel::save_rewritten(const std::filesystem::path& file) const {
    Capture rewritten{.options = capture_.options,
                      .environment = capture_.environment,
                      .symbols = capture_.symbols,
                      .runs = {passes_.forward},
                      .main_run = 0,
                      .verdict = capture_.verdict,
                      .sources = capture_.sources};
    rewritten.options.warm_ups = rewritten.options.retraces = 0;
    rewritten.findings.push_back(
        {.rule = "not-checked",
         .severity = Severity::note,
         .message = fmt::format("{} folded into convolutions after the check, so the results differ from the "
                                "model's by rounding.",
                                count_text(folded_norms_, "batch norm was", "batch norms were")),
         .fix = "Give graphstep diff this capture and one prepared without folding."});
    save_capture(file, std::move(rewritten), {{0, rewritten_state_}});
}

}  // namespace graphstep
