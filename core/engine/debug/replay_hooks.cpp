#include "core/engine/debug/replay_hooks.h"

#include <unordered_map>

#include "core/base/error.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using MemoryByIdentity = std::unordered_map<std::int64_t, Memory>;

/// Adds what a run has that outlives it, keeping entries that are there already.
void add_lasting_memory(const Replayer& replayer, MemoryByIdentity& memory) {
    const Run& run = replayer.plan().run();
    for (std::size_t id = 0; id < run.storages.size(); ++id) {
        if (replayer.state().memory[id].exists()) {
            memory.emplace(run.storages[id].identity, replayer.state().memory[id]);
        }
    }
}

Replayer begin_call(OpenCapture& open, int index, const Replayer* previous) {
    const ReplayPlan& plan = open.plan_of(index);
    if (previous != nullptr && &previous->plan() == &plan) {
        Replayer again = *previous;
        again.restart();
        return again;
    }
    MemoryByIdentity carried;
    if (previous != nullptr) {
        add_lasting_memory(*previous, carried);
    }
    add_lasting_memory(open.start(), carried);
    RunState state{.generators = open.saved_generators(index), .objects = open.saved_objects(index)};
    for (const Storage& storage : plan.run().storages) {
        Memory& memory = state.memory.emplace_back(open.saved_memory(storage));
        if (memory.exists() || storage.origin == StorageOrigin::created || storage.opaque) {
            continue;
        }
        memory = carried[storage.identity];
        if (!memory.exists()) {
            throw InputError("the file lacks {} as {} had it; capture the model again",
                             storage.name.empty() ? "a tensor" : storage.name,
                             run_name(open.capture(), index));
        }
    }
    return {plan, std::move(state)};
}

}  // namespace

ReplayHooks captured_ops_hooks(OpenCapture& open, std::shared_ptr<const InputSource> inputs) {
    return {[&open, inputs = std::move(inputs)](int replay, const Replayer* previous) {
        const ReplayInputs given = inputs->inputs_for(replay);
        if (given.start && &given.start->plan() == &open.plan()) {
            return *given.start;
        }
        Replayer replayer = previous != nullptr ? *previous : open.start();
        replayer.restart();
        apply_inputs(replayer, given);
        return replayer;
    }};
}

ReplayHooks model_ops_hooks(OpenCapture& open, std::shared_ptr<const InputSource> inputs) {
    return {[&open, inputs = std::move(inputs)](int replay, const Replayer* previous) {
        const ReplayInputs given = inputs->inputs_for(replay);
        Replayer replayer = begin_call(open, given.run, previous);
        apply_inputs(replayer, given);
        return replayer;
    }};
}

}  // namespace graphstep
