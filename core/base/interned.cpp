#include "core/base/interned.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <unordered_map>

#include "core/base/hash.h"

namespace graphstep {
namespace {

template <typename Value>
const Value* find_or_add(const auto& view) {
    std::uint64_t hash = view.size();
    for (const auto item : view) {
        hash = mix(hash, item);
    }
    // The recorder interns two lists for each tensor, and nearly always finds them here without the lock.
    thread_local std::array<const Value*, 256> recent{};
    const Value*& slot = recent[hash % recent.size()];
    if (slot != nullptr && std::ranges::equal(*slot, view)) {
        return slot;
    }
    static std::mutex mutex;
    // Never destroyed, since other threads may use its values while the process exits.
    static auto* const all = new std::unordered_multimap<std::uint64_t, Value>;
    const std::scoped_lock lock(mutex);
    const auto [first, last] = all->equal_range(hash);
    const auto found =
        std::find_if(first, last, [&](const auto& entry) { return std::ranges::equal(entry.second, view); });
    return slot = &(found != last ? found : all->emplace(hash, Value(view.begin(), view.end())))->second;
}

}  // namespace

const std::string* intern(std::string_view text) {
    return find_or_add<std::string>(text);
}

const std::vector<std::int64_t>* intern(std::span<const std::int64_t> numbers) {
    return find_or_add<std::vector<std::int64_t>>(numbers);
}

}  // namespace graphstep
