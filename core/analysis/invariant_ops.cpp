#include "core/analysis/invariant_ops.h"

#include <algorithm>

#include "core/analysis/op_knowledge.h"

namespace graphstep {

// A custom op may have effects of its own, and an op that writes nothing is there to raise.
bool is_pure(const Operator& called, const Op& op) {
    const auto is_object = [](const Argument& argument) { return argument.as<ObjectRef>() != nullptr; };
    return called.name.starts_with("aten::") && !facts_of(called).touches_files && op.generator == no_id &&
           !op.writes.empty() && std::ranges::none_of(op.arguments, is_object);
}

Invariants find_invariants(const Symbols& symbols, const Run& run) {
    Invariants found{std::vector<bool>(run.ops.size())};
    for (const Storage& storage : run.storages) {
        found.storages.push_back(!storage.opaque && (storage.origin == StorageOrigin::created ||
                                                     storage.origin == StorageOrigin::constant));
    }
    const auto invariant = [&](StorageId storage) { return static_cast<bool>(found.storages[storage]); };
    // A later write can disqualify a storage, and with it the earlier ops that used it.
    for (bool changed = true; changed;) {
        changed = false;
        std::vector<bool> read_in_replay(run.storages.size());
        for (OpId id = 0; id < std::ssize(run.ops); ++id) {
            const Op& op = run.ops[id];
            found.ops[id] = is_pure(symbols.operators[op.operator_id], op) &&
                            std::ranges::all_of(op.reads, invariant) &&
                            std::ranges::all_of(op.writes, [&](StorageId storage) {
                                return invariant(storage) && !read_in_replay[storage];
                            });
            if (!found.ops[id]) {
                std::ranges::for_each(op.reads, [&](StorageId storage) { read_in_replay[storage] = true; });
                changed |= std::ranges::any_of(op.writes, invariant);
                std::ranges::for_each(op.writes, [&](StorageId storage) { found.storages[storage] = false; });
            }
        }
    }
    return found;
}

}  // namespace graphstep
