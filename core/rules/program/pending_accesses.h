#pragma once

#include <tuple>

#include "core/rules/program/program_state.h"

namespace graphstep {

/// An access that has been launched, and may not have ended.
struct Launched {
    Access access;
    StreamId stream = no_id;
    std::int64_t time = 0;
    /// Set if a replay makes it.
    GraphId graph = no_id;
    StackId replay_stack = no_id;
    /// The replay writes these bytes for another tensor of its pool.
    bool is_overwrite = false;
};

/// What was left of a tensor's accesses when it was freed.
struct FreedBlock {
    Allocation memory;
    StackId freed_at = no_id;
    std::vector<Launched> accesses;
};

struct Conflict {
    Launched earlier;
    /// Set if that access is to the tensor that had the memory before.
    std::shared_ptr<const FreedBlock> freed;
    /// The allocator has given out another block this time, but could have given that one.
    bool is_only_possible = false;
};

/// The accesses of the work that runs, or of one capture, for as long as a later one could race with them.
class PendingAccesses {
public:
    void allocate(const Allocate& block, const StreamClocks& clocks);
    void record_stream(const RecordStream& record) {
        memory_[record.allocation].recorded.insert(record.stream);
    }
    void free(const Allocation& memory, StackId stack, const StreamClocks& clocks);

    /// An earlier access that nothing orders before this one, where either writes.
    std::optional<Conflict> conflict_with(const Launched& later, const StreamClocks& clocks);
    void add(const Launched& launched, const StreamClocks& clocks);
    /// Goes on as if the missing wait were there, so that its other effects are not found.
    void assume_wait(StreamId later, StreamId earlier, std::int64_t time) {
        assumed_[{later, earlier}] = time;
    }
    bool is_before(StreamId earlier, std::int64_t time, StreamId later, const StreamClocks& clocks) const;

private:
    /// One stream's accesses to one allocation. Of equal ones, only the latest matters.
    struct StreamAccesses {
        std::int64_t latest = 0;
        std::map<std::tuple<std::int64_t, std::int64_t, const void*, bool>, Launched> by_range;
    };
    struct Memory {
        std::map<StreamId, StreamAccesses> streams;
        std::set<StreamId> recorded;
        /// The blocks that lay at its address, and one that it could have been given.
        std::vector<std::shared_ptr<const FreedBlock>> earlier_blocks;
        std::shared_ptr<const FreedBlock> possible_block;
        std::int64_t address = 0;
    };

    std::optional<Conflict> reuse_conflict(Memory& memory, const Launched& later,
                                           const StreamClocks& clocks) const;

    std::unordered_map<AllocationId, Memory> memory_;
    /// By the address of the part that is still free.
    std::multimap<std::int64_t, std::shared_ptr<const FreedBlock>> freed_;
    /// By stream and size, the last block that was freed while another stream was using it.
    std::map<std::pair<StreamId, std::int64_t>, std::weak_ptr<const FreedBlock>> freed_in_use_;
    std::map<std::pair<StreamId, StreamId>, std::int64_t> assumed_;
};

}  // namespace graphstep
