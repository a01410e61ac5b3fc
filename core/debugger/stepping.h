#pragma once

#include <optional>

#include "core/analysis/operands.h"
#include "core/debugger/breakpoint.h"
#include "core/debugger/replay_position.h"

namespace graphstep {

/// Where a search has ended.
struct Stop {
    /// Its node is the root if nothing was found.
    Cursor cursor;
    /// The entry of `operands_of` that explains it.
    int operand = 0;
    std::string message;
    /// How many places on the way could not be tested.
    int untested = 0;
    /// The cursor's, for a client that has no outline. Only the searches for a NaN and a mismatch set it.
    OpId op = no_id;

    bool found() const { return cursor.node != Outline::root; }
};

/// Says where each of the debugger's commands leads from `cursor`. None of this needs a tensor's values.
struct Stepping {
    /// `direction` is 1 or -1. A step goes on into the next or the previous replay, and gives nothing if
    /// there is none.
    std::optional<Cursor> step_op(int direction) const;
    /// Passes over what is inside the current module call or group.
    std::optional<Cursor> step_over(int direction) const;
    /// To the last op of the next or the previous line of the user's, so that the line's result is there.
    std::optional<Cursor> step_line(int direction) const;
    std::optional<Cursor> step_kernel(int direction) const;
    /// Steps over a node that has nothing inside.
    std::optional<Cursor> step_into() const;
    std::optional<Cursor> step_out() const;

    /// Ignores the breakpoints' conditions. It stops at `until` at the latest, unless that is at the root.
    Stop next_breakpoint(const std::vector<Breakpoint>& breakpoints, bool backwards, Cursor until) const;
    /// The first op of the first replay, or the last of the last.
    Cursor end(bool backwards) const;

    /// The next time that the line runs, or else the last. Throws `InputError` if it never does.
    NodeId next_at_line(const Frame& line) const;
    /// The next match of a place that is written as in a breakpoint, or else the first. Throws `InputError`.
    NodeId next_at_place(const std::string& place) const;

    struct Producer {
        OpId op = no_id;
        TensorId tensor = no_id;
    };
    /// The op that wrote `chosen` or, if that is the current op, the first of `operands` that an op wrote.
    std::optional<Producer> producer(const Operand& chosen, const std::vector<Operand>& operands) const;
    /// Without the current op.
    std::vector<OpId> consumers(const Operand& chosen) const;
    /// A backward op's forward op, or the other way round. `no_id` if there is none.
    OpId op_in_other_pass() const;

    /// How far the replay must have run to show `place`.
    ReplayPosition position_of(Cursor place) const { return {place.replay, outline[place.node].end_op}; }

    const Symbols& symbols;
    const Run& run;
    const Outline& outline;
    int replays = 1;
    Cursor cursor;
};

}  // namespace graphstep
