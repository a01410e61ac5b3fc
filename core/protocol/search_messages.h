#pragma once

#include "core/debugger/stepping.h"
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

GRAPHSTEP_DECLARE_JSON(Cursor);
GRAPHSTEP_DECLARE_JSON(BreakpointSearch);
GRAPHSTEP_DECLARE_JSON(Stop);

}  // namespace graphstep
