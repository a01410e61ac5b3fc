#pragma once

#include "core/engine/debug/debugger.h"

namespace graphstep {

/// Walks back from one element through the ops that produced it, and on through earlier replays that have
/// left it in the graph's state. A NaN or an infinity is followed as far as the op that made it.
Provenance provenance_of(Debugger& debugger, const ProvenanceRequest& request,
                         const ReportProgress& progress);

}  // namespace graphstep
