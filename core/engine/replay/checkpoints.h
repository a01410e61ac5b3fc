#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/engine/replay/replayer.h"
#include "core/protocol/tensor_messages.h"

namespace graphstep {

/// Copies of a replay at several positions. They share whatever memory has not changed between them.
class Checkpoints {
public:
    /// The start is never dropped, and its memory is not counted.
    explicit Checkpoints(const Replayer& start);

    void add(ReplayPosition replay_position, const Replayer& replayer);
    void drop_from(ReplayPosition replay_position);
    /// The latest one that is not after `replay_position`.
    std::pair<ReplayPosition, const Replayer*> before(ReplayPosition replay_position) const;

    /// Drops the least useful until `bytes_beyond` fits. They stay dense just behind `focus`.
    void trim(std::int64_t budget_bytes, const Replayer& current, ReplayPosition focus,
              std::span<const StorageId> leaving = {});
    /// The memory that is alive only because of the checkpoints, or will be once `current` has let go of
    /// `leaving`.
    std::int64_t bytes_beyond(const Replayer& current, std::span<const StorageId> leaving = {}) const;
    std::size_t count() const { return saved_.size() - 1; }

private:
    struct Held {
        StorageId storage = no_id;
        std::int64_t bytes = 0;
        int checkpoints = 0;
    };
    using Entry = std::map<ReplayPosition, Replayer>::iterator;

    void count_memory(const Replayer& replayer, int change);
    Entry least_useful(const ReplayPlan& plan, ReplayPosition focus);

    std::map<ReplayPosition, Replayer> saved_;
    std::unordered_set<const void*> at_start_;
    std::unordered_map<const void*, Held> held_;
    std::int64_t held_bytes_ = 0;
    std::int64_t released_bytes_ = 0;
    /// Their tables of storages, which add up in a run of many small ops.
    std::int64_t table_bytes_ = 0;
};

/// How far apart checkpoints should be at most, in the units of `cost_of`, so that no step back is slow.
double widest_gap(const ReplayPlan& plan);

/// Roughly how long it takes to get from the start of the first replay to this position.
double cost_of(const ReplayPlan& plan, ReplayPosition replay_position);

}  // namespace graphstep
