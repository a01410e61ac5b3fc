#include "core/rules/pinned_copies.h"

#include <algorithm>

namespace graphstep {

PinnedCopyFaults find_pinned_copy_faults(const Symbols& symbols, const Run& run) {
    PinnedCopyFaults faults{std::vector<bool>(run.ops.size()), std::vector<bool>(run.ops.size())};
    const auto on_host = [&](StorageId storage) { return run.storages[storage].on_host; };
    // These two are by storage.
    std::vector<bool> computed_on_host(run.storages.size());
    std::vector<OpId> downloaded_by(run.storages.size(), no_id);
    const auto can_change = [&](StorageId storage) {
        const StorageOrigin origin = run.storages[storage].origin;
        return computed_on_host[storage] || origin == StorageOrigin::state || origin == StorageOrigin::input;
    };
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        if (std::ranges::all_of(op.reads, on_host) && std::ranges::all_of(op.writes, on_host)) {
            const bool changes = op.generator != no_id || std::ranges::any_of(op.reads, can_change);
            for (const StorageId storage : op.reads) {
                if (downloaded_by[storage] != no_id) {
                    faults.awaited_downloads[downloaded_by[storage]] = true;
                }
            }
            for (const StorageId storage : op.writes) {
                computed_on_host[storage] = computed_on_host[storage] || changes;
            }
            continue;
        }
        if (!OpCall{symbols.operators[op.operator_id], run, op}.is_true("non_blocking")) {
            continue;
        }
        for (const Argument::List* tensors : {&op.arguments, &op.results}) {
            for_each_tensor(*tensors, [&](const TensorRef& tensor) {
                const StorageId storage = run.tensors[tensor.id].storage;
                if (tensor.pinned && std::ranges::binary_search(op.writes, storage)) {
                    downloaded_by[storage] = id;
                } else if (tensor.pinned) {
                    faults.stale_uploads[id] = computed_on_host[storage];
                }
            });
        }
    }
    return faults;
}

}  // namespace graphstep
