#include "core/protocol/search_messages.h"

namespace graphstep {

GRAPHSTEP_DEFINE_JSON(Cursor, replay, node)
GRAPHSTEP_DEFINE_JSON(BreakpointSearch, breakpoints, from, backwards, until)
GRAPHSTEP_DEFINE_JSON(Stop, cursor, operand, message, untested, op)

}  // namespace graphstep
