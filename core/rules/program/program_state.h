#pragma once

#include <deque>
#include <set>

#include "core/rules/program/byte_ranges.h"
#include "core/rules/program/stream_order.h"

namespace graphstep {

/// One op's read or write of one tensor.
struct Access {
    ByteRange range;
    OperatorId operator_id = no_id;
    StackId stack = no_id;
    bool writes = false;
    /// An index or a mask selects which of its elements.
    bool is_selected = false;
};

/// The last op or replay that wrote an allocation.
struct LastWrite {
    /// Its event's number, or -1 if there was none.
    std::int64_t time = -1;
    StackId stack = no_id;
    StreamId stream = no_id;
    /// Set for an op.
    OperatorId operator_id = no_id;
    /// Set for a replay.
    GraphId graph = no_id;
    std::int64_t replay = 0;
};

struct Allocation {
    Allocate block;
    StackId made_at = no_id;
    /// The capture that made it, or `no_id`.
    GraphId made_in = no_id;
    /// The program's name for it, once a graph has used it.
    std::string name;
    LastWrite last_write;
    /// The graphs that use it. It is remembered for them after it is freed.
    std::set<GraphId> users;
    bool is_freed = false;
    std::int64_t made_time = 0;
    std::int64_t freed_time = -1;
    StackId freed_at = no_id;

    Span addresses() const {
        const auto begin = static_cast<std::int64_t>(block.address);
        return {begin, begin + block.bytes};
    }
};

struct CapturedOp {
    OpLaunch launch;
    StackId stack = no_id;
    std::int64_t number = 0;
};

/// Bytes of an allocation that a graph writes for another tensor, since the two lie in one pool.
struct Overwrite {
    /// The graph's write, as a range of the allocation that it destroys.
    Access access;
    bool is_temporary = false;
};

struct GraphState {
    /// `CaptureEnd::file`.
    std::string file;
    StackId captured_at = no_id;
    StreamId capture_stream = no_id;
    int thread = no_id;
    std::int64_t begin_number = 0;
    bool is_emulated = false;
    /// It is one of cudagraph trees, which sees to it that its inputs and the tensors in its pool are in
    /// place.
    bool is_compiled = false;
    bool is_open = false;
    bool has_failed = false;
    std::vector<CapturedOp> ops;

    /// The distinct accesses to memory that was there before the capture or outlasts it, in order.
    std::vector<Access> accesses;
    /// The allocations among those that it reads before it has filled them, each with the first such read.
    std::map<AllocationId, Access> inputs;
    std::set<AllocationId> written;
    /// By pool, the addresses that it writes.
    std::map<int, ByteSet> pool_writes;
    std::map<AllocationId, Overwrite> overwrites;

    std::int64_t replays = 0;
    /// Of its latest replay, and of the one before; -1 if there was none.
    std::int64_t replay_number = -1;
    std::int64_t previous_replay_number = -1;
    StackId replay_stack = no_id;
    StreamId replay_stream = no_id;
};

/// What the events so far say of a process's allocations, streams and graphs.
class ProgramState {
public:
    explicit ProgramState(const LogSymbols& log_names) : names(log_names) {}

    /// Before the rules see the event, and after.
    void enter(const Event& event);
    void leave(const Event& event);

    /// Null if it is unknown, or was freed and is of no graph.
    const Allocation* allocation(AllocationId id) const;
    bool is_on_device(AllocationId id) const;
    /// Those that it knows, and the ones that were freed last. It looks at them all.
    std::vector<const Allocation*> allocations_at(Span addresses) const;
    /// Its reads and then its writes, without those of unknown memory.
    std::vector<Access> accesses_of(const OpLaunch& op, StackId stack) const;

    const LogSymbols& names;
    StreamOrder order;
    std::map<GraphId, GraphState> graphs;

private:
    void note_write(AllocationId id, const LastWrite& write);
    void take_op(const OpLaunch& op, const Event& event);
    void take_replay(const Replay& replay, const Event& event);
    void end_capture(const CaptureEnd& end);
    void summarize(GraphId id, GraphState& graph);
    void find_overwrites(GraphId writer, GraphId owner);
    void note_overwrite(GraphState& writer, const Allocation& victim);
    void forget_graph(GraphId id);

    std::unordered_map<AllocationId, Allocation> allocations_;
    std::deque<Allocation> recently_freed_;
    /// By graph, the allocations that it is among the `users` of.
    std::map<GraphId, std::vector<AllocationId>> used_;
};

}  // namespace graphstep
