#include "core/engine/replay/checkpoints.h"

#include <malloc.h>

namespace graphstep {
namespace {

constexpr std::size_t most_checkpoints = 256;
constexpr std::int64_t bytes_worth_returning = 16 << 20;

}  // namespace

double cost_of(const ReplayPlan& plan, ReplayPosition replay_position) {
    const auto ops = static_cast<OpId>(plan.run().ops.size());
    return replay_position.replay * plan.nanoseconds_before(ops) +
           plan.nanoseconds_before(std::min(replay_position.position, ops));
}

double widest_gap(const ReplayPlan& plan) {
    constexpr double gaps_in_a_replay = 40;
    constexpr double barely_noticed_ns = 10e6;
    return std::max(barely_noticed_ns, cost_of(plan, {1, 0}) / gaps_in_a_replay);
}

Checkpoints::Checkpoints(const Replayer& start) : saved_{{{}, start}} {
    for (const Memory& memory : start.state().memory) {
        if (memory.bytes) {
            at_start_.insert(memory.address());
        }
    }
}

void Checkpoints::count_memory(const Replayer& replayer, int change) {
    const std::vector<Memory>& memory = replayer.state().memory;
    table_bytes_ += change * static_cast<std::int64_t>(memory.size() * sizeof(Memory));
    for (StorageId storage = 0; storage < std::ssize(memory); ++storage) {
        if (!memory[storage].bytes || at_start_.contains(memory[storage].address())) {
            continue;
        }
        const auto [entry, is_new] =
            held_.try_emplace(memory[storage].address(), Held{storage, memory[storage].size()});
        entry->second.checkpoints += change;
        held_bytes_ += is_new ? entry->second.bytes : 0;
        if (entry->second.checkpoints == 0) {
            held_bytes_ -= entry->second.bytes;
            released_bytes_ += entry->second.bytes;
            held_.erase(entry);
        }
    }
}

void Checkpoints::add(ReplayPosition replay_position, const Replayer& replayer) {
    if (saved_.emplace(replay_position, replayer).second) {
        count_memory(replayer, 1);
    }
}

void Checkpoints::drop_from(ReplayPosition replay_position) {
    for (auto entry = saved_.lower_bound(std::max(replay_position, ReplayPosition{0, 1}));
         entry != saved_.end(); entry = saved_.erase(entry)) {
        count_memory(entry->second, -1);
    }
}

std::pair<ReplayPosition, const Replayer*> Checkpoints::before(ReplayPosition replay_position) const {
    const auto& [found, replayer] = *std::prev(saved_.upper_bound(replay_position));
    return {found, &replayer};
}

std::int64_t Checkpoints::bytes_beyond(const Replayer& current, std::span<const StorageId> leaving) const {
    const std::vector<Memory>& live = current.state().memory;
    std::int64_t bytes = table_bytes_;
    for (const auto& [address, held] : held_) {
        if (held.storage >= std::ssize(live) || live[held.storage].address() != address ||
            std::ranges::count(leaving, held.storage) > 0) {
            bytes += held.bytes;
        }
    }
    return bytes;
}

// Those ahead of the focus go first, since going forwards needs none. Of the rest, the one whose loss
// leaves the smallest gap for its distance. So the spacing grows with the distance near the focus, and is
// even further away.
Checkpoints::Entry Checkpoints::least_useful(const ReplayPlan& plan, ReplayPosition focus) {
    if (const auto last = std::prev(saved_.end()); last->first > focus) {
        return last;
    }
    const double now = cost_of(plan, focus);
    auto least = std::next(saved_.begin());
    double least_use = std::numeric_limits<double>::infinity();
    for (auto entry = least; entry != saved_.end(); ++entry) {
        const auto next = std::next(entry);
        const double end = next == saved_.end() ? now : cost_of(plan, next->first);
        const double distance = std::min(now - cost_of(plan, entry->first), widest_gap(plan));
        const double use = (end - cost_of(plan, std::prev(entry)->first)) / (1 + distance);
        if (use < least_use) {
            least_use = use;
            least = entry;
        }
    }
    return least;
}

void Checkpoints::trim(std::int64_t budget_bytes, const Replayer& current, ReplayPosition focus,
                       std::span<const StorageId> leaving) {
    while (count() > most_checkpoints || (count() > 0 && held_bytes_ + table_bytes_ > budget_bytes &&
                                          bytes_beyond(current, leaving) > budget_bytes)) {
        const auto entry = least_useful(current.plan(), focus);
        count_memory(entry->second, -1);
        saved_.erase(entry);
    }
    // Dropped checkpoints leave holes in the heap, which glibc would keep, beyond the budget.
    if (released_bytes_ > bytes_worth_returning) {
        released_bytes_ = 0;
        ::malloc_trim(0);
    }
}

}  // namespace graphstep
