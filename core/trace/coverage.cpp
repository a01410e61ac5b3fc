#include "core/trace/coverage.h"

namespace graphstep {

GRAPHSTEP_DEFINE_JSON(LaunchCount, launches, in_graphs)
GRAPHSTEP_DEFINE_JSON(CoverageReason, kind, message, file, line, count)
GRAPHSTEP_DEFINE_JSON(CoveredGraph, graph, parent, name, file, launches, replays)
GRAPHSTEP_DEFINE_JSON(FunctionCoverage, name, file, line, wants_graphs, calls, total, last_call,
                      warm_up_launches, input_copies, reasons, graphs)

}  // namespace graphstep
