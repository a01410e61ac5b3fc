#include "core/engine/server/compare_request.h"

#include "core/analysis/diff/run_diff.h"
#include "core/engine/debug/input_source.h"

namespace graphstep {

ValueComparison compare_captures(OpenCapture& left, OpenCapture& right, const CompareRequest& request,
                                 const ReportProgress& progress) {
    const Replayer first = request.left_replay > 0 ? left.start_replay(request.left_replay) : left.start();
    Replayer other = request.right_replay > 0 ? right.start_replay(request.right_replay) : right.start();
    if (request.left_replay + request.right_replay == 0) {
        apply_inputs(other, InputSource(left, {}).inputs_for(0));
    }
    const RunDiff diff =
        diff_runs({&left.capture(), left.capture().main_run}, {&right.capture(), right.capture().main_run});
    return compare_replays(first, other, diff.partners, progress);
}

}  // namespace graphstep
