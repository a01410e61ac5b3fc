#include "core/engine/check/lockstep.h"

#include <unordered_map>

#include "core/base/error.h"
#include "core/engine/compare/output_error.h"
#include "core/engine/distributed/collective_ops.h"

namespace graphstep {
namespace {

at::Tensor first_tensor(std::span<const c10::IValue> values) {
    for (const c10::IValue& value : values) {
        at::Tensor found = value.isTensor() ? value.toTensor()
                           : value.isList() ? first_tensor(value.toListRef())
                                            : at::Tensor();
        if (found.defined() && !found.unsafeGetTensorImpl()->is_wrapped_number()) {
            return found;
        }
    }
    return {};
}

/// Runs the replay to its end and adds to `values` how its outputs compare with the model's.
void compare_outputs(Replayer& replayer, const Recording& model, ValueComparison& values) {
    const Run& run = replayer.plan().run();
    try {
        replayer.run_to(static_cast<OpId>(run.ops.size()));
    } catch (const ReplayError& error) {
        values.interrupted_op = error.op;
        values.interruption = error.what();
        return;
    }
    std::unordered_map<std::string_view, const at::Tensor*> expected;
    for (std::size_t index = 0; index < model.outputs.size(); ++index) {
        expected.emplace(model.run.outputs[index].name, &model.outputs[index]);
    }
    for (const Port& port : run.outputs) {
        if (const auto found = expected.find(port.name);
            found != expected.end() && replayer.has_value(port.tensor)) {
            compare_output(port.name, *found->second, replayer.value(port.tensor), values);
        }
    }
}

}  // namespace

Lockstep::Lockstep(Replayer& replayer, const std::vector<at::Tensor>& inputs)
    : replayer_(replayer), tracker_(replayer.plan().run()) {
    replayer_.restart();
    const std::vector<Port>& ports = replayer_.plan().run().inputs;
    if (ports.size() != inputs.size()) {
        interrupt(no_id, fmt::format("the call has {} input tensors, but the capture takes {}", inputs.size(),
                                     ports.size()));
    }
    for (std::size_t index = 0; index < ports.size() && in_step_; ++index) {
        try {
            replayer_.set_value(ports[index].tensor, inputs[index]);
        } catch (const InputError& error) {
            interrupt(no_id, fmt::format("{} {}", ports[index].path, error.what()));
        }
    }
    start_ = replayer_;
}

void Lockstep::interrupt(OpId op, std::string why) {
    values_.interrupted_op = op;
    values_.interruption = std::move(why);
    in_step_ = false;
}

void Lockstep::follow(const Recording& live, OpId op, std::span<const c10::IValue> results) {
    const ChunkedVector<Op>& captured = replayer_.plan().run().ops;
    const Op& live_op = live.run.ops[op];
    in_step_ = in_step_ && op < std::ssize(captured) && captured[op].operator_id == live_op.operator_id &&
               captured[op].finished;
    if (!in_step_) {
        return;
    }
    // A graph's random ops carry on from wherever the generator is when the graph is launched.
    if (captured[op].generator == generators_taken_ && live_op.generator != no_id) {
        for (Replayer* replayer : {&replayer_, &*start_}) {
            replayer->state().generators[generators_taken_] = live.state.generators[live_op.generator];
        }
        ++generators_taken_;
    }
    // A graph's collectives would receive what the model's did.
    const Run& run = replayer_.plan().run();
    if (std::ranges::any_of(live_op.reads, [&](StorageId id) {
            return live.run.storages[id].origin == StorageOrigin::received;
        })) {
        const std::vector<Memory> received =
            received_memory(live.run, [&](StorageId id) { return live.state.memory[id]; });
        for (Replayer* replayer : {&replayer_, &*start_}) {
            replace_received(run, replayer->state(), received);
        }
    }
    try {
        replayer_.run_to(op + 1);
        compare(op, results);
    } catch (const ReplayError& error) {
        interrupt(error.op, error.what());
    }
}

void Lockstep::compare(OpId op, std::span<const c10::IValue> results) {
    const Run& run = replayer_.plan().run();
    const Op& captured = run.ops[op];
    const TensorId result = compared_tensor(run, captured);
    const at::Tensor expected = first_tensor(results);
    if (captured.kind == OpKind::view || result == no_id || !expected.defined()) {
        return;
    }
    if (captured.kind == OpKind::work) {
        tracker_.note(op, expected, replayer_.value(result), values_);
        return;
    }
    // What is allocated and never filled must not count as a difference.
    const Memory& memory = replayer_.state().memory[run.tensors[result].storage];
    const Storage& storage = run.storage_of(result);
    if (storage.origin == StorageOrigin::created && storage.first_op == op && memory.bytes &&
        memory.size() == Memory::of(expected).size()) {
        memory.copy_from(Memory::of(expected));
    }
}

ValueComparison Lockstep::finish(const Recording& live) {
    if (values_.interruption.empty()) {
        compare_outputs(replayer_, live, values_);
    }
    return std::move(values_);
}

ValueComparison compare_whole_replay(Replayer& replayer, const Recording& model) {
    ValueComparison values;
    compare_outputs(replayer, model, values);
    measure_rounding(values, {replayer.plan(), model.state},
                     [](const std::string& /*stage*/, double /*fraction*/) {});
    return values;
}

}  // namespace graphstep
