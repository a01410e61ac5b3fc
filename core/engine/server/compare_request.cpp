#include "core/engine/server/compare_request.h"

#include "core/analysis/diff/run_diff.h"
#include "core/engine/debug/input_source.h"

namespace graphstep {

ValueComparison compare_captures(OpenCapture& left, const OpenCapture& right,
                                 const ReportProgress& progress) {
    Replayer other = right.start();
    apply_inputs(other, InputSource(left, {}).inputs_for(0));
    const RunDiff diff =
        diff_runs({&left.capture(), left.capture().main_run}, {&right.capture(), right.capture().main_run});
    return compare_replays(left.start(), other, diff.partners, progress);
}

}  // namespace graphstep
