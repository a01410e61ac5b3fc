#include "core/engine/record/recording.h"

#include <algorithm>
#include <unordered_set>

#include "core/engine/values/generator_state.h"

namespace graphstep {

void UndoLog::absorb(const UndoLog& later) {
    std::unordered_set<const void*> covered;
    for (const Write& write : writes) {
        covered.insert(write.live.address());
    }
    std::ranges::copy_if(later.writes, std::back_inserter(writes),
                         [&](const Write& write) { return !covered.contains(write.live.address()); });
    for (const auto& entry : later.generators) {
        if (std::ranges::none_of(generators, [&](const auto& known) { return known.first == entry.first; })) {
            generators.push_back(entry);
        }
    }
}

void UndoLog::undo() const {
    for (const auto& [storage, live, before] : writes) {
        live.copy_from(before);
    }
    for (const auto& [generator, state] : generators) {
        set_state(generator, state);
    }
}

RunState Recording::live_state() const {
    RunState live = state;
    for (const UndoLog::Write& write : undo_log.writes) {
        live.memory[write.storage] = write.live;
    }
    return live;
}

}  // namespace graphstep
