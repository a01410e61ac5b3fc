#include "core/engine/launch/prepared_model.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/launch/batch_norm_folding.h"
#include "core/engine/session/recording_session.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"
#include "core/rules/evaluate.h"
#include "core/rules/run_rules.h"
#include "core/trace/describe.h"

namespace graphstep {

PreparedModel::PreparedModel(const Capture& capture, const Recording& captured, PrepareOptions options)
    : capture_(capture),
      symbols_(capture.symbols),
      options_(std::move(options)),
      recorded_(captured.run),
      live_{captured.live_state(), captured.generators} {
    symbols_.operators.push_back({"aten::zero_", "", {"self"}});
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
    backward_.clear();
    forward_.launcher.reset();
    Run run = recorded_;
    state_ = live_.values;
    folded_norms_ = options_.fold_batch_norm ? fold_batch_norms(symbols_, run, state_) : 0;
    const bool trains = options_.backward_op != no_id;
    const std::vector<TensorId> seeds = seed_tensors(run);
    Passes passes =
        trains ? split_passes(run, options_.backward_op, options_.outputs, seeds) : Passes{std::move(run)};
    forward_.run = std::move(passes.forward);
    backward_run_ = std::move(passes.backward);
    saved_count_ = passes.saved;
    forward_writes_ = written_storages(forward_.run);
    backward_reads_.assign(backward_run_.storages.size(), false);
    for (const Op& op : backward_run_.ops) {
        std::ranges::for_each(op.reads, [&](StorageId storage) { backward_reads_[storage] = true; });
    }
    start(forward_);
    if (trains) {
        backward_pass(std::vector<bool>(seeds.size(), true));
    }
}

PreparedModel::Pass& PreparedModel::backward_pass(const std::vector<bool>& given) {
    Pass& pass = backward_[given];
    if (!pass.launcher) {
        pass.run = backward_run_;
        pass.silent =
            silence_missing_seeds(pass.run, given, static_cast<OperatorId>(symbols_.operators.size()) - 1);
        vacate(nullptr);
        start(pass);
    }
    return pass;
}

/// A seed that no op used is added, so that each has its port.
std::vector<TensorId> PreparedModel::seed_tensors(Run& run) {
    std::vector<TensorId> ids;
    for (const at::Tensor& seed : options_.seeds) {
        StorageId storage = state_storage(seed);
        if (storage == no_id) {
            storage = static_cast<StorageId>(run.storages.size());
            state_.memory.push_back(Memory::of(seed));
            run.storages.push_back({.origin = StorageOrigin::state, .bytes = state_.memory.back().size()});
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

void PreparedModel::start(Pass& pass) {
    const Run& run = pass.run;
    RunState state = state_;
    const ReplayPlan& plan =
        pass.plan.emplace(symbols_, run, ReplayPlan::Source::this_process, device_of(capture_));
    if (!capture_.on_gpu()) {
        pass.launcher = make_cpu_launcher(plan, {std::move(state), live_.generators});
        return;
    }
    // The backward graph reads what was saved where the forward graph leaves it. Its warm-up needs real
    // values there, such as indices that are in range.
    std::optional<Replayer> forward_pass;
    if (&pass != &forward_) {
        forward_pass.emplace(*forward_.plan, state).run_to(static_cast<OpId>(forward_.run.ops.size()));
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

std::pair<std::vector<at::Tensor>, std::shared_ptr<SavedValues>> PreparedModel::forward(
    std::vector<at::Tensor> inputs) {
    const std::scoped_lock lock(mutex_);
    require_recorded_form(inputs);
    auto saved = std::make_shared<SavedValues>();
    vacate(saved);
    std::vector<at::Tensor> outputs =
        forward_.launcher->launch(std::move(inputs), options_.copy_outputs ? options_.outputs : 0);
    saved->tensors.assign(outputs.begin() + options_.outputs, outputs.end());
    outputs.resize(options_.outputs);
    return {std::move(outputs), std::move(saved)};
}

std::vector<at::Tensor> PreparedModel::backward(const std::vector<std::optional<at::Tensor>>& given,
                                                const std::shared_ptr<SavedValues>& saved, bool retained) {
    const std::scoped_lock lock(mutex_);
    if (std::ssize(saved->tensors) != saved_count_) {
        throw std::runtime_error(
            "Trying to backward through a prepared model a second time; give retain_graph=True the first "
            "time");
    }
    std::vector<at::Tensor> seeds;
    std::vector<bool> is_given;
    for (std::size_t seed = 0; seed < options_.seeds.size(); ++seed) {
        const DirectDispatch direct;
        is_given.push_back(given.at(seed).has_value());
        seeds.push_back(given[seed] ? *given[seed] : options_.seeds[seed].clone().zero_());
    }
    const Pass& pass = backward_pass(is_given);
    if (resident_.lock() != saved) {
        vacate(nullptr);
    }
    // Autograd keeps a gradient that nothing else holds, so one that is shared must be one tensor.
    ska::flat_hash_map<TensorId, at::Tensor> shared;
    for (std::size_t seed = 0; seed < seeds.size(); ++seed) {
        shared.emplace(pass.run.inputs[seed].tensor, seeds[seed]);
    }
    std::ranges::copy(saved->tensors, std::back_inserter(seeds));
    if (!retained) {
        saved->tensors.clear();
    }
    std::vector<at::Tensor> gradients = pass.launcher->launch(std::move(seeds), options_.gradients);
    for (std::size_t port = 0; port < gradients.size(); ++port) {
        gradients[port] = pass.silent[port]
                              ? at::Tensor()
                              : shared.emplace(pass.run.outputs[port].tensor, gradients[port]).first->second;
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

std::vector<StorageId> PreparedModel::folded_storages() const {
    std::map<StorageId, int> reads;
    for (const auto& [run, step] : {std::pair(&recorded_, 1), std::pair(&forward_.run, -1)}) {
        for (const Op& op : run->ops) {
            for (const StorageId storage : op.reads) {
                reads[storage] += step;
            }
        }
    }
    std::vector<StorageId> folded;
    for (const auto& [storage, count] : reads) {
        if (folded_norms_ > 0 && count > 0 && recorded_.storages[storage].origin == StorageOrigin::state) {
            folded.push_back(storage);
        }
    }
    return folded;
}

void PreparedModel::save_rewritten(const std::filesystem::path& file) const {
    RecordingSession session(capture_.options, capture_.environment);
    Capture& rewritten = session.capture;
    rewritten.symbols = capture_.symbols;
    rewritten.sources = capture_.sources;
    rewritten.main_run = session.add_run(forward_.run);
    session.keep_state(rewritten.main_run, state_);
    rewritten.options.warm_ups = rewritten.options.retraces = 0;
    add_finding(rewritten, folded_norms_finding(folded_norms_));
    session.save(file);
}

}  // namespace graphstep
