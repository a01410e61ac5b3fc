#include "core/analysis/memory_profile.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/analysis/dependencies.h"
#include "core/trace/describe.h"

namespace graphstep {

MemoryProfile memory_profile(const Run& run) {
    // A file may claim any size, and the sum must not overflow.
    constexpr std::int64_t largest_storage = std::int64_t{1} << 40;
    const auto ops = static_cast<OpId>(run.ops.size());
    MemoryProfile profile{.last_use = last_uses(run)};
    const auto life_of = [&](StorageId id) {
        const Storage& storage = run.storages[id];
        // The copy is the recorder's, and the job never held it.
        if (storage.origin == StorageOrigin::received) {
            return std::pair(0, 0);
        }
        return storage.origin == StorageOrigin::created
                   ? std::pair(std::max(storage.first_op, 0),
                               std::min(std::max(profile.last_use[id], storage.first_op) + 1, ops))
                   : std::pair(0, ops);
    };
    std::vector<std::int64_t> changes(ops + 1);
    for (StorageId id = 0; id < std::ssize(run.storages); ++id) {
        const std::int64_t bytes = std::min(run.storages[id].bytes, largest_storage);
        changes[life_of(id).first] += bytes;
        changes[life_of(id).second] -= bytes;
        const StorageOrigin origin = run.storages[id].origin;
        profile.resident_bytes +=
            origin == StorageOrigin::created || origin == StorageOrigin::received ? 0 : bytes;
    }
    std::partial_sum(changes.begin(), changes.end() - 1, std::back_inserter(profile.live_bytes));
    if (ops == 0) {
        return profile;
    }
    profile.peak_op =
        static_cast<OpId>(std::ranges::max_element(profile.live_bytes) - profile.live_bytes.begin());
    for (StorageId id = 0; id < std::ssize(run.storages); ++id) {
        if (const auto [first, end] = life_of(id);
            first <= profile.peak_op && profile.peak_op < end && run.storages[id].bytes > 0) {
            profile.alive_at_peak.push_back(id);
        }
    }
    std::ranges::stable_sort(profile.alive_at_peak, std::greater(),
                             [&](StorageId id) { return run.storages[id].bytes; });
    return profile;
}

std::string storage_text(const Symbols& symbols, const Run& run, StorageId id) {
    const Storage& storage = run.storages[id];
    if (!storage.name.empty()) {
        return storage.name;
    }
    return std::array{"result", "input", "state", "constant", "received"}.at(
               static_cast<int>(storage.origin)) +
           (storage.first_op == no_id ? "" : " of " + op_text(symbols, run, storage.first_op));
}

}  // namespace graphstep
