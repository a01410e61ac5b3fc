#pragma once

#include "core/analysis/diff/run_diff.h"
#include "core/debugger/lineage.h"
#include "core/engine/debug/replay_hooks.h"

namespace graphstep {

/// What a replay is compared with, stepped beside it.
class ReferenceRun {
public:
    /// `other` is the capture that `ReferenceKind::file` names. Throws `InputError` if it cannot serve.
    ReferenceRun(OpenCapture& open, ReferenceKind kind, std::shared_ptr<OpenCapture> other,
                 std::shared_ptr<const InputSource> inputs);

    /// The shown run on the left, and on the right the run that this replay is compared with.
    const RunDiff& alignment(int replay);
    /// Undefined if the reference has no matching tensor. Throws `InputError` if the reference fails.
    at::Tensor value(const TensorQuery& query, const ReportProgress& progress);
    /// The same for a tensor of the reference's own.
    at::Tensor value(int replay, TensorAt theirs, const ReportProgress& progress);
    Stepper& stepper() { return stepper_; }
    const std::shared_ptr<OpenCapture>& other() const { return other_; }

private:
    OpenCapture& open_;
    ReferenceKind kind_;
    std::shared_ptr<OpenCapture> other_;
    std::shared_ptr<const InputSource> inputs_;
    Stepper stepper_;
    /// By the run on the right.
    std::map<int, RunDiff> alignments_;
};

}  // namespace graphstep
