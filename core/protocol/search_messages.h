#pragma once

#include "core/analysis/debug/breakpoint.h"
#include "core/trace/json.h"

// Running the replay until something holds.
namespace graphstep {

struct BreakpointSearch {
    std::vector<std::string> breakpoints;
    Cursor from;
    bool backwards = false;
    /// Where to stop at the latest. Its node is the root if there is no such place.
    Cursor until;
};

struct Stop {
    /// Its node is the root if nothing was found.
    Cursor cursor;
    /// The entry of `operands_of` that explains it.
    int operand = 0;
    std::string message;
    /// How many places on the way could not be tested.
    int untested = 0;

    bool found() const { return cursor.node != Outline::root; }
};

GRAPHSTEP_DECLARE_JSON(Cursor);
GRAPHSTEP_DECLARE_JSON(BreakpointSearch);
GRAPHSTEP_DECLARE_JSON(Stop);

}  // namespace graphstep
