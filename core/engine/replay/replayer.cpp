#include "core/engine/replay/replayer.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/base/text.h"
#include "core/engine/compiled/kernel_operators.h"
#include "core/engine/replay/argument_builder.h"
#include "core/engine/replay/view_bounds.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/generator_state.h"
#include "core/engine/values/names.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

struct WrongShape {
    std::string message;
};

bool is_argument(const Run& run, const Op& op, StorageId storage) {
    bool found = false;
    for_each_tensor(op.arguments,
                    [&](const TensorRef& tensor) { found |= run.tensors[tensor.id].storage == storage; });
    return found;
}

/// A kernel is free to lay out its result differently on another machine; later ops assume the recorded
/// layout.
Memory in_recorded_layout(const at::Tensor& value, const Tensor& tensor, std::int64_t bytes) {
    Memory memory = Memory::allocate(bytes, value.device());
    copy_values(view_of(memory, tensor), value);
    return memory;
}

}  // namespace

ReplayError replay_error(const ReplayPlan& plan, OpId id, ReplayError::Cause cause, const std::string& why) {
    return {cause, id, fmt::format("op {} ({}) {}", id, op_name(plan.symbols(), plan.run().ops[id]), why)};
}

void Replayer::step() {
    if (position_ > 0) {
        for (const StorageId storage : plan_->dying_after(position_ - 1)) {
            state_.memory[storage] = {};
        }
    }
    // In a long run the next op's arguments and results are not in the CPU cache. Load them meanwhile.
    if (const ChunkedVector<Op>& ops = plan_->run().ops; position_ + 1 < std::ssize(ops)) {
        __builtin_prefetch(ops[position_ + 1].arguments.data());
        __builtin_prefetch(ops[position_ + 1].results.data());
    }
    run_alone(position_);
    ++position_;
}

void Replayer::run_alone(OpId id, const Memory* stand_in, const torch::jit::Stack* arguments) {
    const Op& op = plan_->run().ops[id];
    if (op.finished && plan_->has_unchecked_view(op)) {
        require_view_in_bounds(plan_->symbols(), plan_->run(), id, state_);
    }
    const auto fail = std::bind_front(replay_error, std::cref(*plan_), id);
    try {
        if (op.kind != OpKind::view && op.finished) {
            execute(op, stand_in, arguments);
        }
    } catch (const WrongShape& wrong) {
        throw fail(ReplayError::Cause::shape, wrong.message);
    } catch (const InputError& error) {
        throw fail(ReplayError::Cause::capture, fmt::format("cannot be replayed: {}", error.what()));
    } catch (const std::exception& error) {
        throw fail(ReplayError::Cause::raised, "raised: " + error_summary(error));
    }
}

void Replayer::execute(const Op& op, const Memory* stand_in, const torch::jit::Stack* arguments) {
    const DirectDispatch direct;
    for (const StorageId storage : op.writes) {
        if (purpose != Purpose::capture) {
            state_.memory[storage].own();
        }
    }
    std::optional<at::Generator> generator;
    at::Tensor outer_state;
    if (op.generator != no_id && purpose == Purpose::capture && graph_generators[op.generator].defined()) {
        generator = graph_generators[op.generator];
    } else if (op.generator != no_id) {
        const c10::Device device = generator_device(op, plan_->device());
        generator = passes_generator(op) ? new_generator(device) : default_generator(device);
        outer_state = state_of(*generator);
        set_state(*generator, state_.generators[op.generator]);
    }
    const ScopeExit put_generator_back([&] {
        if (outer_state.defined()) {
            state_.generators[op.generator] = state_of(*generator);
            set_state(*generator, outer_state);
        }
    });

    torch::jit::Stack stack =
        arguments != nullptr ? *arguments : build_arguments(*plan_, state_, op, generator, stand_in);
    if (purpose != Purpose::capture && plan_->device().is_cuda()) {
        move_seeds_to_host(*plan_, op, stack);
    }
    {
        const ModeScope modes(op.modes, plan_->device().type());
        const Operator& called = plan_->symbols().operators[op.operator_id];
        const std::function<void()> store_eager_results =
            runs_kernels_eagerly && called.kernel ? compute_eagerly(called, stack) : nullptr;
        plan_->handle(op).callBoxed(stack);
        if (store_eager_results) {
            store_eager_results();
        }
    }
    for (std::size_t index = 0; index < std::min(stack.size(), op.results.size()); ++index) {
        take_result(op, op.results[index], stack[index]);
    }
    if (purpose == Purpose::debugging && plan_->device().is_cuda()) {
        require_gpu().synchronize();
    }
}

void Replayer::take_result(const Op& op, const Argument& recorded, const c10::IValue& result) {
    if (const auto* list = recorded.as<Argument::List>()) {
        if (list->size() != result.toListRef().size()) {
            throw WrongShape{
                fmt::format("gave {} results, not the recorded {}", result.toListRef().size(), list->size())};
        }
        for (std::size_t index = 0; index < list->size(); ++index) {
            take_result(op, (*list)[index], result.toListRef()[index]);
        }
    } else if (const auto* object = recorded.as<ObjectRef>();
               object != nullptr && object->id >= 0 && object->id < std::ssize(state_.objects)) {
        state_.objects.at(object->id) = result;
    }
    const auto* reference = recorded.as<TensorRef>();
    if (reference == nullptr || reference->id == no_id) {
        return;
    }
    const Run& run = plan_->run();
    const Tensor& tensor = run.tensors[reference->id];
    const Storage& storage = run.storages[tensor.storage];
    const at::Tensor& value = result.toTensor();
    if (!value.defined() || (!value.is_nested() && value.sizes() != c10::IntArrayRef(tensor.sizes)) ||
        value.scalar_type() != plan_->dtype(reference->id)) {
        throw WrongShape{fmt::format("gave {}, not the recorded {}",
                                     value.defined() && !value.is_nested()
                                         ? tensor_text({.dtype = std::string(dtype_name(value.scalar_type())),
                                                        .sizes = value.sizes().vec()})
                                         : "another kind of result",
                                     tensor_text(tensor))};
    }
    if (storage.origin != StorageOrigin::created ||
        (state_.memory[tensor.storage].exists() && is_argument(run, op, tensor.storage))) {
        return;
    }
    const bool as_recorded =
        storage.opaque || (!is_opaque(value) && has_geometry(value, tensor, value.scalar_type()));
    Memory& memory = state_.memory[tensor.storage];
    memory = as_recorded ? Memory::of(value) : in_recorded_layout(value, tensor, storage.bytes);
    if (op.kind == OpKind::allocation && purpose == Purpose::debugging && memory.bytes) {
        memory.as_bytes().zero_();
    }
}

void Replayer::run_to(OpId position, const std::function<void(OpId)>& after_op) {
    while (position_ < position) {
        step();
        if (after_op) {
            after_op(position_ - 1);
        }
    }
}

void Replayer::restart() {
    position_ = 0;
    for (std::size_t storage = 0; storage < state_.memory.size(); ++storage) {
        if (plan_->run().storages[storage].origin == StorageOrigin::created) {
            state_.memory[storage] = {};
        }
    }
}

bool Replayer::has_value(TensorId tensor) const {
    return state_.memory[plan_->run().tensors[tensor].storage].exists();
}

at::Tensor Replayer::value(TensorId tensor) const {
    const Tensor& described = plan_->run().tensors[tensor];
    return view_of(state_.memory[described.storage], described, plan_->dtype(tensor));
}

void Replayer::set_value(TensorId tensor, const at::Tensor& values) {
    const Tensor& described = plan_->run().tensors[tensor];
    if (values.is_nested() || values.sizes() != c10::IntArrayRef(described.sizes) ||
        values.scalar_type() != plan_->dtype(tensor)) {
        throw InputError(
            "is {}, but the capture takes {}",
            tensor_text({.dtype = std::string(dtype_name(values.scalar_type())),
                         .sizes = values.is_nested() ? std::vector<std::int64_t>() : values.sizes().vec()}),
            tensor_text(described));
    }
    Memory& memory = state_.memory[described.storage];
    if (!memory.bytes) {
        memory = Memory::of(values);
        return;
    }
    memory.own();
    copy_values(value(tensor), values);
}

}  // namespace graphstep
