#include "core/engine/debug/reference_run.h"

#include "core/base/error.h"

namespace graphstep {
namespace {

ReplayHooks hooks_for(OpenCapture& open, ReferenceKind kind, OpenCapture* other,
                      const std::shared_ptr<const InputSource>& inputs) {
    if (kind == ReferenceKind::eager) {
        return {[begin = captured_ops_hooks(open, inputs).begin](int replay, const Replayer* previous) {
            Replayer replayer = begin(replay, previous);
            replayer.runs_kernels_eagerly = true;
            return replayer;
        }};
    }
    if (kind != ReferenceKind::model) {
        return captured_ops_hooks(kind == ReferenceKind::file ? *other : open, inputs);
    }
    if (inputs->inputs_for(0).run == no_id) {
        throw InputError("the model was not recorded on these inputs, so it cannot be their reference");
    }
    return model_ops_hooks(open, inputs);
}

}  // namespace

ReferenceRun::ReferenceRun(OpenCapture& open, ReferenceKind kind, std::shared_ptr<OpenCapture> other,
                           std::shared_ptr<const InputSource> inputs)
    : open_(open),
      kind_(kind),
      other_(std::move(other)),
      inputs_(std::move(inputs)),
      stepper_(hooks_for(open, kind, other_.get(), inputs_)) {}

const RunDiff& ReferenceRun::alignment(int replay) {
    const Capture& theirs = kind_ == ReferenceKind::file ? other_->capture() : open_.capture();
    const int run = kind_ == ReferenceKind::model ? inputs_->inputs_for(replay).run : theirs.main_run;
    if (!alignments_.contains(run)) {
        alignments_.emplace(run, diff_runs({&open_.capture(), open_.capture().main_run}, {&theirs, run}));
    }
    return alignments_.at(run);
}

at::Tensor ReferenceRun::value(const TensorQuery& query, const ReportProgress& progress) {
    const RunDiff& diff = alignment(query.replay);
    const TensorAt mine{query.tensor, query.position};
    const std::optional<TensorAt> theirs =
        &diff.right.run() == &open_.run()
            ? mine
            : counterpart_of(open_.run(), mine, diff.right.run(), diff.partners);
    return theirs ? value(query.replay, *theirs, progress) : at::Tensor();
}

at::Tensor ReferenceRun::value(int replay, TensorAt theirs, const ReportProgress& progress) {
    try {
        const Replayer& replayer = stepper_.seek({replay, theirs.position}, progress);
        return replayer.has_value(theirs.tensor) ? replayer.value(theirs.tensor) : at::Tensor();
    } catch (const ReplayFailure& failure) {
        throw InputError("in the reference, {}", failure.what());
    }
}

}  // namespace graphstep
