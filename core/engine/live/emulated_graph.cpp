#include "core/engine/live/emulated_graph.h"

#include <c10/core/RefcountedDeleter.h>

#include "core/analysis/run_edits.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/generator_state.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

/// The same bytes, which stay allocated though the program's own storage may be freed or resized.
Memory fixed_address(const Memory& memory) {
    return memory.size() > 0 ? Memory{c10::newStorageImplFromRefcountedDataPtr(memory.bytes)}
                             : memory.clone();
}

}  // namespace

EmulatedGraph::EmulatedGraph(Symbols symbols, const Recording& recording, const std::vector<Memory>& living)
    : symbols_(std::move(symbols)), run_(recording.run) {
    for (const auto& [storage, live, before] : recording.journal.writes) {
        if (!run_.storages[storage].on_host) {
            live.copy_from(before);
        }
    }
    for (const auto& [generator, state] : recording.journal.generators) {
        set_state(generator, state);
    }
    run_.inputs.clear();
    run_.outputs.clear();
    RunState state = recording.live_state();
    for (StorageId id = 0; id < std::ssize(run_.storages); ++id) {
        Storage& storage = run_.storages[id];
        const bool existed = storage.origin == StorageOrigin::state || storage.origin == StorageOrigin::input;
        if (existed && storage.on_host) {
            storage.origin = StorageOrigin::constant;
            state.memory[id] = recording.state.memory[id].clone();
        } else if (existed) {
            storage.origin = StorageOrigin::state;
            state.memory[id] = storage.opaque ? state.memory[id] : fixed_address(state.memory[id]);
        } else if (living[id].size() > 0 && !storage.on_host) {
            const Tensor& first = *std::ranges::find(run_.tensors, id, &Tensor::storage);
            outputs_.push_back({fixed_address(living[id]), dtype_named(first.dtype), living[id].clone()});
            run_.outputs.push_back({.tensor = whole_tensor(run_, id)});
        }
    }
    plan_.emplace(symbols_, run_, ReplayPlan::Source::this_process, host_device);
    launcher_ = make_cpu_launcher(*plan_, {std::move(state), recording.generators});
}

void EmulatedGraph::replay() {
    const std::vector<at::Tensor> results = launcher_->launch({}, 0);
    for (std::size_t index = 0; index < results.size(); ++index) {
        outputs_[index].fixed.copy_from(Memory::of(results[index]));
        outputs_[index].computed = {};
    }
}

void EmulatedGraph::show_computed_outputs(bool shown) {
    const DirectDispatch direct;
    for (const auto& [fixed, dtype, computed] : outputs_) {
        if (computed.exists() && shown) {
            fixed.copy_from(computed);
        } else if (computed.exists()) {
            // With every bit set, a float of any width is NaN.
            fixed.as_bytes().fill_(c10::isFloatingType(dtype) || c10::isComplexType(dtype) ? 0xff : 0);
        }
    }
}

}  // namespace graphstep
