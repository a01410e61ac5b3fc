#pragma once

#include "core/analysis/outline.h"
#include "core/engine/debug/expression.h"
#include "core/engine/debug/reference_run.h"
#include "core/engine/debug/what_if.h"
#include "core/engine/gpu/kernel_stepper.h"
#include "core/engine/inspect/elements.h"
#include "core/protocol/requests.h"

namespace graphstep {

/// An open capture under one scenario: its replays, and the reference beside them.
class Debugger {
public:
    /// `expressions` and `progress` must outlive it.
    Debugger(const std::filesystem::path& file, const InputChoice& inputs, ExpressionEvaluator& expressions,
             const ReportProgress& progress);

    /// Keeps the checkpoints that still hold. If it throws, the scenario stays as it was.
    void configure(const Scenario& scenario);

    OpenCapture& open() { return open_; }
    const OpenCapture& open() const { return open_; }
    const Symbols& symbols() const { return open_.symbols(); }
    const Run& run() const { return open_.run(); }
    const Outline& outline() const { return outline_; }
    const Scenario& scenario() const { return scenario_; }
    /// Throws `InputError` if there is none.
    ReferenceRun& reference();

    /// As in `Stepper`, but throwing `InputError` for a position that the scenario does not have.
    const Replayer& seek(ReplayPosition replay_position, const ReportProgress& progress);
    const Replayer& peek(ReplayPosition replay_position, const ReportProgress& progress);
    /// The state at capture with a replay's inputs in it, before any what-if.
    Replayer with_inputs_of(int replay);

    /// Makes later requests stop before an op that caused a sticky CUDA error in an earlier engine.
    void expect_failure(const ReplayFailure& failure) { stepper_.expect(failure); }
    /// For the graph on at most so many streams. Throws `InputError` if the capture is not from a GPU.
    KernelStepper& kernels(int streams);
    /// The one-stream graph, stopped where a query with this position and kernel asks.
    GraphReplay& graph_at(ReplayPosition replay_position, int kernel, const ReportProgress& progress);

    /// Throws `InputError` if the tensor has no values there. With `aside`, it uses `peek` in place of
    /// `seek`.
    Values values(const TensorQuery& query, const ReportProgress& progress, bool aside = false);
    /// Throws `InputError` unless the query's position and tensor exist.
    void require_valid(const TensorQuery& query) const;
    /// The same, and unless `index` is one of its elements, at a fixed place in memory.
    void require_element(const TensorQuery& query, const std::vector<std::int64_t>& index) const;
    /// Once `op` has run. `frame` is as `Variables::find` takes it. Throws as `evaluate_expression` does.
    ExpressionValue evaluate(const std::string& expression, int replay, OpId op, int frame,
                             const ReportProgress& progress, bool aside);
    Effort effort();

private:
    void require_valid(ReplayPosition replay_position, int replays) const;
    std::shared_ptr<ReferenceRun> make_reference(const Scenario& scenario,
                                                 const std::shared_ptr<const InputSource>& inputs);
    at::Tensor own_value(const TensorQuery& query, const ReportProgress& progress, bool aside);

    ExpressionScope scope_at(OpId op, int frame);
    ReplayHooks hooks_with(std::shared_ptr<const InputSource> inputs, std::vector<WhatIf> what_ifs);
    /// The values of an edit that is an expression, in the replay that `hooks` give.
    at::Tensor evaluate_edit(const Edit& edit, ReplayHooks hooks);

    ExpressionEvaluator& expressions_;
    const ReportProgress& progress_;
    OpenCapture open_;
    Outline outline_;
    std::optional<Variables> variables_;
    Scenario scenario_;
    std::shared_ptr<const InputSource> inputs_;
    std::vector<WhatIf> what_ifs_;
    Stepper stepper_;
    std::map<int, KernelStepper> kernels_;
    std::shared_ptr<ReferenceRun> reference_;
};

}  // namespace graphstep
