#include "core/engine/replay/stepper.h"

#include <unordered_set>

#include "core/base/clock.h"

namespace graphstep {
namespace {

/// The replay time between checkpoints, and so about the longest that a step back takes.
constexpr std::int64_t checkpoint_spacing_ns = 20'000'000;
constexpr std::size_t most_checkpoints = 64;
constexpr std::int64_t most_checkpoint_bytes = 1'000'000'000;

}  // namespace

Stepper::Stepper(const Replayer& start) : checkpoints_{{0, start}}, current_(start) {}

void Stepper::seek(OpId position, const std::function<void(OpId)>& after_op) {
    const auto& [nearest, checkpoint] = *std::prev(checkpoints_.upper_bound(position));
    if (current_.position() > position || current_.position() < nearest) {
        current_ = checkpoint;
    }
    std::int64_t last_checkpoint_ns = now_ns();
    try {
        current_.run_to(position, [&](OpId op) {
            if (now_ns() - last_checkpoint_ns > checkpoint_spacing_ns) {
                checkpoints_.emplace(op + 1, current_);
                keep_within_budget();
                last_checkpoint_ns = now_ns();
            }
            if (after_op) {
                after_op(op);
            }
        });
    } catch (const ReplayError& error) {
        current_ = std::prev(checkpoints_.upper_bound(error.op))->second;
        throw;
    }
}

std::int64_t Stepper::checkpoint_bytes() const {
    std::unordered_set<const void*> counted;
    std::int64_t bytes = 0;
    for (const auto& [position, checkpoint] : checkpoints_) {
        for (const Memory& memory : checkpoint.state().memory) {
            if (memory.bytes && counted.insert(memory.address()).second && position > 0) {
                bytes += memory.size();
            }
        }
    }
    return bytes;
}

// Drops the checkpoint that leaves the smallest gap for its distance from the cursor, so that they
// stay dense where the user is stepping and thin out further away.
void Stepper::keep_within_budget() {
    while (checkpoints_.size() > 1 &&
           (checkpoints_.size() > most_checkpoints || checkpoint_bytes() > most_checkpoint_bytes)) {
        auto least_useful = checkpoints_.end();
        double least_use = std::numeric_limits<double>::infinity();
        for (auto entry = std::next(checkpoints_.begin()); entry != checkpoints_.end(); ++entry) {
            const auto next = std::next(entry);
            const double gap =
                (next == checkpoints_.end() ? std::max(entry->first, current_.position()) : next->first) -
                std::prev(entry)->first;
            if (const double use = gap / (1 + std::abs(current_.position() - entry->first));
                use < least_use) {
                least_use = use;
                least_useful = entry;
            }
        }
        checkpoints_.erase(least_useful);
    }
}

}  // namespace graphstep
