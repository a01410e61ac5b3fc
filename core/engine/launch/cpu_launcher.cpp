// A launcher that builds each op's arguments once. They are views of placeholders: storages that own nothing,
// and are pointed at the memory of the launch under way. Where an op has an `out=` variant, the placeholders
// of its results point for good into one allocation that is planned ahead.

#include <algorithm>
#include <set>

#include "core/analysis/invariant_ops.h"
#include "core/analysis/memory_plan.h"
#include "core/analysis/repeated_ops.h"
#include "core/analysis/run_edits.h"
#include "core/base/scope_exit.h"
#include "core/engine/distributed/collective_ops.h"
#include "core/engine/launch/launcher.h"
#include "core/engine/launch/out_variants.h"
#include "core/engine/replay/argument_builder.h"
#include "core/engine/replay/replayer.h"
#include "core/engine/replay/task_memory.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

/// Not for an op that may keep or reshape a tensor that it is given, as a sparse result keeps its values, or
/// that takes what has no address.
bool can_reuse_arguments(const ReplayPlan& plan, const Op& op) {
    const Run& run = plan.run();
    const std::vector<TensorId> arguments = tensor_ids(op.arguments);
    const auto is_opaque_tensor = [&](TensorId tensor) { return run.storage_of(tensor).opaque; };
    const auto is_reshaped = [&](TensorId result) {
        return std::ranges::count(arguments, result) == 0 &&
               std::ranges::count(arguments, run.tensors[result].storage,
                                  [&](TensorId tensor) { return run.tensors[tensor].storage; }) > 0;
    };
    // A list of optional tensors reaches the kernel by reference, and some kernels write into it.
    const Operator& called = plan.symbols().operators[op.operator_id];
    const int indices = called.parameter("indices");
    return called.name.starts_with("aten::") &&
           (indices == no_id || op.arguments[indices].as<Argument::List>() == nullptr) &&
           std::ranges::none_of(
               op.arguments, [](const Argument& argument) { return argument.as<ObjectRef>() != nullptr; }) &&
           std::ranges::none_of(arguments, is_opaque_tensor) &&
           std::ranges::none_of(tensor_ids(op.results), is_opaque_tensor) &&
           std::ranges::none_of(tensor_ids(op.results), is_reshaped);
}

/// Arithmetic on float32 would convert a Python number in every call, which takes as long as a small op does.
void convert_number_once(const ReplayPlan& plan, const Op& op, torch::jit::Stack& arguments) {
    static const std::set<std::string_view> arithmetic{"add", "add_", "sub", "sub_",
                                                       "mul", "mul_", "div", "div_"};
    const Operator& called = plan.symbols().operators[op.operator_id];
    if (arithmetic.contains(called.short_name()) && called.overload == "Tensor" &&
        op.arguments[0].as<TensorRef>() != nullptr && op.arguments[1].as<WrappedNumber>() != nullptr &&
        arguments[0].toTensor().scalar_type() == c10::kFloat && arguments[1].toTensor().is_floating_point()) {
        const DirectDispatch direct;
        arguments[1] = arguments[1].toTensor().to(c10::kFloat);
    }
}

class CpuLauncher : public Launcher {
public:
    CpuLauncher(const ReplayPlan& plan, LiveState state)
        : plan_(plan),
          run_(plan.run()),
          invariants_(find_invariants(plan.symbols(), run_)),
          written_(written_storages(run_)),
          stand_in_(Memory::allocate(stand_in_bytes(run_))),
          replayer_(plan, std::move(state.values)) {
        replayer_.purpose = Replayer::Purpose::capture;
        replayer_.graph_generators = std::move(state.generators);
        find_movable_storages();
        repeated_ = find_repeated_ops(plan.symbols(), run_, is_movable_);
        make_placeholders();
        compute_invariants();
        make_steps();
        plan_results();
    }

    std::vector<at::Tensor> launch(std::vector<at::Tensor> inputs, std::size_t /*kept*/) override {
        const Communicating communicating;
        const ScopeExit free_all([&] {
            for (const StorageId storage : passing_) {
                memory()[storage] = {};
            }
        });
        for (const auto& [storage, values] : refilled_) {
            put(storage, values.clone());
        }
        const std::vector<std::pair<at::Tensor, at::Tensor>> write_backs = take_inputs(inputs);
        run_steps();
        for (const auto& [input, copy] : write_backs) {
            copy_values(input, copy);
        }
        return output_tensors(plan_, [&](std::size_t /*port*/, StorageId storage) {
            return invariants_.storages[storage] ? memory()[storage].clone() : memory()[storage];
        });
    }

private:
    struct Step {
        OpId op;
        std::optional<torch::jit::Stack> arguments;
        /// If it is set, `arguments` end in the op's results.
        std::optional<c10::OperatorHandle> out_variant;
        std::vector<StorageId> dying;
    };

    void run_steps() {
        const DirectDispatch direct;
        const bool onednn_enabled = current_modes(c10::kCPU).onednn_enabled;
        torch::jit::Stack stack;
        for (const Step& step : steps_) {
            const Op& op = run_.ops[step.op];
            if (step.out_variant && step.arguments) {
                std::optional<ModeScope> modes;
                if (op.modes.onednn_enabled != onednn_enabled) {
                    modes.emplace(op.modes, c10::kCPU);
                }
                stack.assign(step.arguments->begin(), step.arguments->end());
                try {
                    step.out_variant->callBoxed(stack);
                } catch (const std::exception& error) {
                    throw replay_error(plan_, step.op, ReplayError::Cause::raised,
                                       "raised: " + error_summary(error));
                }
            } else {
                replayer_.run_alone(step.op, &stand_in_, step.arguments ? &*step.arguments : nullptr);
                std::ranges::for_each(op.writes, [&](StorageId storage) { point(storage); });
            }
            for (const StorageId storage : step.dying) {
                memory()[storage] = {};
            }
        }
    }

    std::vector<Memory>& memory() { return replayer_.state().memory; }

    void point(StorageId storage) {
        if (const c10::Storage& placeholder = placeholders_[storage];
            placeholder && memory()[storage].bytes) {
            placeholder.set_data_ptr_noswap(
                c10::DataPtr(memory()[storage].bytes.mutable_data(), host_device));
        }
    }

    void put(StorageId storage, Memory values) {
        memory()[storage] = std::move(values);
        point(storage);
    }

    /// Those that the run makes and drops, and that ops reach through placeholders alone.
    void find_movable_storages() {
        for (StorageId id = 0; id < std::ssize(run_.storages); ++id) {
            const Storage& storage = run_.storages[id];
            is_movable_.push_back(storage.origin == StorageOrigin::created && !storage.opaque &&
                                  !invariants_.storages[id]);
        }
        const auto pin = [&](TensorId tensor) { is_movable_[run_.tensors[tensor].storage] = false; };
        for (const Op& op : run_.ops) {
            if (op.kind != OpKind::view && !can_reuse_arguments(plan_, op)) {
                std::ranges::for_each(tensor_ids(op.arguments), pin);
                std::ranges::for_each(tensor_ids(op.results), pin);
            }
        }
        std::ranges::for_each(run_.outputs, pin, &Port::tensor);
    }

    void make_placeholders() {
        placeholders_.resize(run_.storages.size());
        for (StorageId id = 0; id < std::ssize(run_.storages); ++id) {
            const Storage& storage = run_.storages[id];
            if (storage.origin == StorageOrigin::state || storage.origin == StorageOrigin::received) {
                continue;
            }
            if (repeated_.originals[id] != id) {
                placeholders_[id] = placeholders_[repeated_.originals[id]];
                continue;
            }
            if (!storage.opaque) {
                placeholders_[id] = c10::Storage(c10::Storage::use_byte_size_t(), storage.bytes,
                                                 c10::DataPtr(nullptr, host_device));
            }
            if (invariants_.storages[id]) {
                put(id, memory()[id].clone());
                continue;
            }
            passing_.push_back(id);
            if (const Memory start = std::exchange(memory()[id], {});
                storage.origin == StorageOrigin::constant) {
                refilled_.emplace_back(id, start);
            }
        }
    }

    void compute_invariants() {
        std::vector<bool> needed(run_.storages.size());
        for (OpId id = 0; id < std::ssize(run_.ops); ++id) {
            const Op& op = run_.ops[id];
            if (invariants_.ops[id]) {
                replayer_.run_alone(id, &stand_in_);
                std::ranges::for_each(op.writes, [&](StorageId storage) { point(storage); });
            } else {
                std::ranges::for_each(op.reads, [&](StorageId storage) { needed[storage] = true; });
            }
        }
        for (const Port& port : run_.outputs) {
            needed[run_.tensors[port.tensor].storage] = true;
        }
        for (StorageId id = 0; id < std::ssize(needed); ++id) {
            if (invariants_.storages[id] && !needed[id]) {
                memory()[id] = {};
            }
        }
    }

    void make_steps() {
        RunState placed = replayer_.state();
        for (StorageId id = 0; id < std::ssize(placeholders_); ++id) {
            if (placeholders_[id]) {
                placed.memory[id] = {placeholders_[id]};
            }
        }
        last_step_.assign(run_.storages.size(), no_id);
        for (OpId id = 0; id < std::ssize(run_.ops); ++id) {
            const Op& op = run_.ops[id];
            if (op.kind == OpKind::view || invariants_.ops[id] || repeated_.ops[id]) {
                continue;
            }
            for (const Argument::List* values : {&op.arguments, &op.results}) {
                for_each_tensor(*values, [&](const TensorRef& tensor) {
                    last_step_[repeated_.originals[run_.tensors[tensor.id].storage]] =
                        static_cast<int>(steps_.size());
                });
            }
            Step& step = steps_.emplace_back(id);
            if (can_reuse_arguments(plan_, op)) {
                const std::optional<at::Generator> generator =
                    op.generator != no_id ? std::optional(replayer_.graph_generators[op.generator])
                                          : std::nullopt;
                step.arguments = build_arguments(plan_, placed, op, generator, &stand_in_);
                convert_number_once(plan_, op, *step.arguments);
            }
        }
    }

    /// Gives `out=` tensors to the steps that can take them, and has the other storages freed after their
    /// last use.
    void plan_results() {
        std::vector<PlannedBlock> blocks;
        std::vector<StorageId> planned;
        std::map<OperatorId, std::optional<c10::OperatorHandle>> out_variants;
        for (int index = 0; index < std::ssize(steps_); ++index) {
            Step& step = steps_[index];
            const Op& op = run_.ops[step.op];
            if (!step.arguments || op.generator != no_id || !op.modes.autocast.empty()) {
                continue;
            }
            if (!out_variants.contains(op.operator_id)) {
                out_variants.emplace(op.operator_id, find_out_variant(plan_.handle(op)));
            }
            const std::vector<TensorId> results = tensor_ids(op.results);
            const auto is_movable = [&](TensorId result) -> bool {
                return is_movable_[run_.tensors[result].storage];
            };
            if (!out_variants[op.operator_id] || results.size() != op.results.size() ||
                results.size() != op.writes.size() || !std::ranges::all_of(results, is_movable)) {
                continue;
            }
            step.out_variant = out_variants[op.operator_id];
            for (const TensorId result : results) {
                const StorageId storage = planned.emplace_back(run_.tensors[result].storage);
                blocks.push_back({run_.storages[storage].bytes, index, last_step_[storage]});
                memory()[storage] = {placeholders_[storage]};
                step.arguments->emplace_back(replayer_.value(result));
            }
        }
        const MemoryPlan places = plan_memory(blocks);
        planned_memory_ = Memory::allocate(places.bytes);
        for (std::size_t block = 0; block < planned.size(); ++block) {
            placeholders_[planned[block]].set_data_ptr_noswap(
                c10::DataPtr(planned_memory_.span().data() + places.offsets[block], host_device));
        }
        std::erase_if(passing_, [&](StorageId storage) { return memory()[storage].exists(); });

        std::vector<bool> is_output(run_.storages.size());
        for (const Port& port : run_.outputs) {
            is_output[run_.tensors[port.tensor].storage] = true;
        }
        for (const StorageId storage : passing_) {
            if (last_step_[storage] != no_id && !is_output[storage]) {
                steps_[last_step_[storage]].dying.push_back(storage);
            }
        }
    }

    /// Inputs are used where they lie if they are laid out as recorded. Returns the others that ops write,
    /// each with its copy. It lets go of them all, so that they can be freed early.
    std::vector<std::pair<at::Tensor, at::Tensor>> take_inputs(std::vector<at::Tensor>& inputs) {
        std::vector<std::pair<at::Tensor, at::Tensor>> write_backs;
        for (std::size_t port = 0; port < inputs.size(); ++port) {
            at::Tensor& input = inputs[port];
            const TensorId id = run_.inputs[port].tensor;
            const Tensor& recorded = run_.tensors[id];
            const Storage& storage = run_.storages[recorded.storage];
            const bool usable = storage.opaque || (!is_opaque(input) && !input.is_conj() && !input.is_neg() &&
                                                   input.strides() == c10::IntArrayRef(recorded.strides));
            put(recorded.storage, usable ? Memory::starting_at(input) : Memory::allocate(storage.bytes));
            if (!usable) {
                copy_values(replayer_.value(id), input);
                if (written_[recorded.storage]) {
                    write_backs.emplace_back(input, replayer_.value(id));
                }
            }
            input.reset();
        }
        return write_backs;
    }

    const ReplayPlan& plan_;
    const Run& run_;
    Invariants invariants_;
    RepeatedOps repeated_;
    /// These four are by storage. State has no placeholder, since it stays where it is.
    std::vector<bool> written_;
    std::vector<bool> is_movable_;
    std::vector<int> last_step_;
    std::vector<c10::Storage> placeholders_;
    /// The storages that last for one launch, and those of them that start with values.
    std::vector<StorageId> passing_;
    std::vector<std::pair<StorageId, Memory>> refilled_;
    Memory stand_in_;
    Memory planned_memory_;
    /// Owns the memory of the launch under way.
    Replayer replayer_;
    std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Launcher> make_cpu_launcher(const ReplayPlan& plan, LiveState state) {
    return std::make_unique<CpuLauncher>(plan, std::move(state));
}

}  // namespace graphstep
