#pragma once

#include <string>

#include "core/analysis/outline.h"
#include "core/debugger/condition.h"

namespace graphstep {

/// "[PLACE] [if CONDITION]", resolved against one run. docs/debugging.md gives the syntax.
struct Breakpoint {
    std::string text;
    /// The ops and module calls at which it is tested, in order. Never empty.
    std::vector<NodeId> nodes;
    Condition condition;
    /// False if it is a condition alone, tested at every op.
    bool has_place = true;
    /// Set if its place is a source line: the files that match.
    std::vector<std::string> files;
    int line = 0;
};

/// Throws `InputError` if the text is malformed or names nothing in the run.
Breakpoint parse_breakpoint(const Symbols& symbols, const Run& run, const Outline& outline,
                            std::string_view text);

/// The text of a breakpoint on a node.
std::string breakpoint_text(const Symbols& symbols, const Run& run, const OutlineNode& node);
/// The same for a line, with as much of its file's path as tells it from the capture's other files.
std::string breakpoint_text(const Symbols& symbols, const Frame& line);

/// The nodes at which any of the breakpoints is tested, in order. `also` is added unless it is the root.
std::vector<NodeId> nodes_of(const std::vector<Breakpoint>& breakpoints, NodeId also);
/// `why` says what made its condition hold, if it has one.
std::string breakpoint_hit_text(const Breakpoint& breakpoint, const std::string& why);

/// A place in successive replays. The outline numbers its nodes in the order in which they are entered.
struct Cursor {
    int replay = 0;
    NodeId node = Outline::root;
    auto operator<=>(const Cursor&) const = default;
};

/// The nearest cursor beyond `from` whose node is among the sorted `nodes` and at which `stops` holds.
/// Going backwards, stretches of growing length are each tested in forward order, as a replay runs.
std::optional<Cursor> next_stop(const std::vector<NodeId>& nodes, Cursor from, int replays, bool backwards,
                                const std::function<bool(Cursor)>& stops);

}  // namespace graphstep
