#include "core/engine/server/compare_request.h"

#include "core/analysis/diff/run_diff.h"
#include "core/base/error.h"

namespace graphstep {

ValueComparison compare_captures(const OpenCapture& left, const OpenCapture& right,
                                 const ReportProgress& progress) {
    const std::vector<Port>& inputs = left.run().inputs;
    if (inputs.size() != right.run().inputs.size()) {
        throw InputError("the captures take different numbers of inputs");
    }
    Replayer other = right.start();
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        const TensorId theirs = right.run().inputs[index].tensor;
        if (left.run().tensors[inputs[index].tensor].sizes != right.run().tensors[theirs].sizes) {
            throw InputError("the captures take inputs of different shapes");
        }
        other.set_value(theirs, left.start().value(inputs[index].tensor).to(other.plan().dtype(theirs)));
    }
    if (other.state().generators.size() == left.start().state().generators.size()) {
        other.state().generators = left.start().state().generators;
    }
    const RunDiff diff =
        diff_runs({&left.capture(), left.capture().main_run}, {&right.capture(), right.capture().main_run});
    return compare_replays(left.start(), other, diff.partners, progress);
}

}  // namespace graphstep
