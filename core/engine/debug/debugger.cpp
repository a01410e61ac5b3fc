#include "core/engine/debug/debugger.h"

#include "core/analysis/dependencies.h"
#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/base/text.h"
#include "core/engine/values/settings.h"

namespace graphstep {
namespace {

Elements reference_elements(ReferenceRun* reference, const TensorQuery& query, const Tensor& mine,
                            const ReportProgress& progress) {
    if (reference == nullptr) {
        throw InputError("no reference is chosen");
    }
    const at::Tensor theirs = reference->value(query, progress);
    if (!theirs.defined()) {
        throw InputError("the reference has no counterpart of this tensor");
    }
    if (!theirs.is_nested() && theirs.sizes() != c10::IntArrayRef(mine.sizes)) {
        throw InputError("the reference has the shape {} here", shape_text(theirs.sizes()));
    }
    return {theirs, query.slice, query.axes};
}

bool same_reference_source(const Scenario& left, const Scenario& right) {
    return left.reference == right.reference && left.reference_file == right.reference_file &&
           left.reference_revision == right.reference_revision &&
           left.reference_replay == right.reference_replay;
}

/// The earliest position that the edits from `first` on touch, on either side.
std::optional<ReplayPosition> first_change(const std::vector<Edit>& before, const std::vector<Edit>& after,
                                           std::size_t first) {
    std::optional<ReplayPosition> earliest;
    for (const std::vector<Edit>* edits : {&before, &after}) {
        for (const Edit& edit : std::span(*edits).subspan(first)) {
            earliest =
                std::min(earliest.value_or(edit.target.replay_position()), edit.target.replay_position());
        }
    }
    return earliest;
}

}  // namespace

Debugger::Debugger(const std::filesystem::path& file, const InputChoice& inputs,
                   ExpressionEvaluator& expressions, const ReportProgress& progress)
    : expressions_(expressions),
      progress_(progress),
      open_(file, progress),
      outline_(build_outline(open_.capture())),
      scenario_{inputs},
      inputs_(std::make_shared<InputSource>(open_, scenario_.inputs)),
      stepper_(captured_ops_hooks(open_, inputs_)) {}

std::shared_ptr<ReferenceRun> Debugger::make_reference(const Scenario& scenario,
                                                       const std::shared_ptr<const InputSource>& inputs) {
    std::shared_ptr<OpenCapture> other =
        reference_ && same_reference_source(scenario, scenario_) ? reference_->other() : nullptr;
    if (scenario.reference == ReferenceKind::file && !other) {
        const ScopeExit own_settings([&] { apply_settings(open_.capture().environment); });
        other = std::make_shared<OpenCapture>(scenario.reference_file, progress_);
    }
    if (scenario.reference == ReferenceKind::replay) {
        return std::make_shared<ReferenceRun>(
            open_, scenario.reference, nullptr,
            std::make_shared<InputSource>(open_, InputChoice{.kept_replays = {scenario.reference_replay}}));
    }
    return scenario.reference == ReferenceKind::none
               ? nullptr
               : std::make_shared<ReferenceRun>(open_, scenario.reference, other, inputs);
}

ReplayHooks Debugger::hooks_with(std::shared_ptr<const InputSource> inputs, std::vector<WhatIf> what_ifs) {
    ReplayHooks hooks = captured_ops_hooks(open_, std::move(inputs));
    hooks.arrive = [what_ifs = std::move(what_ifs)](ReplayPosition replay_position, Replayer& replayer) {
        for (const WhatIf& what_if : what_ifs) {
            if (what_if.edit().target.replay_position() == replay_position) {
                what_if.apply(replayer);
            }
        }
    };
    return hooks;
}

ExpressionScope Debugger::scope_at(OpId op, int frame) {
    if (op < 0 || op >= std::ssize(run().ops)) {
        throw InputError("there is no op {}", op);
    }
    return {symbols(), run(), variables_ ? *variables_ : variables_.emplace(symbols(), run()), op, frame};
}

at::Tensor Debugger::evaluate_edit(const Edit& edit, ReplayHooks hooks) {
    const TensorQuery& target = edit.target;
    Stepper stepper(std::move(hooks));
    ExpressionScope scope = scope_at(edit.op, no_id);
    scope.read = [&](TensorAt where) {
        const Replayer& replayer =
            stepper.seek({target.replay, std::min(where.position, target.position)}, progress_);
        return replayer.has_value(where.tensor) ? replayer.value(where.tensor) : at::Tensor();
    };
    scope.given["value"] =
        Values(Elements(scope.read({target.tensor, target.position}), target.slice)).tensor();
    try {
        const ExpressionValue value = evaluate_expression(expressions_, edit.value, scope);
        return value.tensor.defined() ? value.tensor
                                      : throw InputError("{} is no tensor and no number", value.text);
    } catch (const UnknownName& error) {
        throw InputError("{}", error.what());
    }
}

ExpressionValue Debugger::evaluate(const std::string& expression, int replay, OpId op, int frame,
                                   const ReportProgress& progress, bool aside) {
    ExpressionScope scope = scope_at(op, frame);
    scope.read = [&](TensorAt where) {
        // A variable that the replay has freed must not draw the checkpoints back.
        return own_value({replay, where.position, where.tensor}, progress, aside || where.position < op);
    };
    return evaluate_expression(expressions_, expression, scope);
}

void Debugger::configure(const Scenario& scenario) {
    if (scenario.replays < 1 || scenario.replays > most_replays) {
        throw InputError("there can be from 1 to {}", count_text(most_replays, "replay"));
    }
    // A replay that stopped at a kernel begins anew once kernels may run.
    const bool same_inputs =
        scenario.inputs == scenario_.inputs && scenario.runs_kernels == scenario_.runs_kernels;
    const auto inputs = same_inputs ? inputs_ : std::make_shared<const InputSource>(open_, scenario.inputs);
    if (scenario.inputs.in_turn) {
        inputs->inputs_for(scenario.replays - 1);
    }
    const bool same_reference = same_inputs && same_reference_source(scenario, scenario_);
    const auto reference = same_reference ? reference_ : make_reference(scenario, inputs);

    // An edit may take its values from the reference.
    const std::size_t kept =
        same_reference ? std::ranges::mismatch(scenario.edits, scenario_.edits).in1 - scenario.edits.begin()
                       : 0;
    std::vector<WhatIf> what_ifs(what_ifs_.begin(), what_ifs_.begin() + kept);
    for (const Edit& edit : std::span(scenario.edits).subspan(kept)) {
        require_valid(edit.target.replay_position(), most_replays);
        const Tensor& tensor = run().tensors.at(edit.target.tensor);
        what_ifs.emplace_back(
            open_.plan(), edit,
            [&] {
                return Values(reference_elements(reference.get(), edit.target, tensor, progress_)).tensor();
            },
            [&, earlier = what_ifs] { return evaluate_edit(edit, hooks_with(inputs, earlier)); });
    }
    if (const std::optional<ReplayPosition> from =
            same_inputs ? first_change(scenario_.edits, scenario.edits, kept) : ReplayPosition()) {
        stepper_.change_hooks(hooks_with(inputs, what_ifs), *from);
    }
    scenario_ = scenario;
    inputs_ = inputs;
    what_ifs_ = std::move(what_ifs);
    reference_ = reference;
    stepper_.set_budget(scenario.budget_bytes / (reference_ ? 2 : 1));
    if (reference_) {
        reference_->stepper().set_budget(scenario.budget_bytes / 2);
    }
}

ReferenceRun& Debugger::reference() {
    if (!reference_) {
        throw InputError("no reference is chosen");
    }
    return *reference_;
}

void Debugger::require_valid(ReplayPosition replay_position, int replays) const {
    if (replay_position.position < 0 || replay_position.position > std::ssize(run().ops)) {
        throw InputError("there is no op {}", replay_position.position);
    }
    if (replay_position.replay < 0 || replay_position.replay >= replays) {
        throw InputError("there is no replay {}", replay_position.replay + 1);
    }
}

void Debugger::require_valid(const TensorQuery& query) const {
    require_valid(query.replay_position(), scenario_.replays);
    if (query.tensor < 0 || query.tensor >= std::ssize(run().tensors)) {
        throw InputError("there is no tensor {}", query.tensor);
    }
}

void Debugger::require_element(const TensorQuery& query, const std::vector<std::int64_t>& index) const {
    require_valid(query);
    const Tensor& tensor = run().tensors[query.tensor];
    if (run().storage_of(query.tensor).opaque) {
        throw InputError("the elements of a sparse, nested or quantized tensor have no fixed place");
    }
    if (!std::ranges::equal(index, tensor.sizes,
                            [](std::int64_t at, std::int64_t size) { return at >= 0 && at < size; })) {
        throw InputError("{} is not an element of a tensor of the shape {}", index_text(index),
                         shape_text(tensor.sizes));
    }
}

const Replayer& Debugger::seek(ReplayPosition replay_position, const ReportProgress& progress) {
    require_valid(replay_position, scenario_.replays);
    return stepper_.seek(replay_position, progress);
}

const Replayer& Debugger::peek(ReplayPosition replay_position, const ReportProgress& progress) {
    require_valid(replay_position, scenario_.replays);
    return stepper_.peek(replay_position, progress);
}

Replayer Debugger::with_inputs_of(int replay) {
    return captured_ops_hooks(open_, inputs_).begin(replay, nullptr);
}

KernelStepper& Debugger::kernels(int streams) {
    if (!open_.capture().on_gpu()) {
        throw InputError("the capture was made on a CPU, so it has no kernels");
    }
    return kernels_.try_emplace(streams, open_, streams).first->second;
}

GraphReplay& Debugger::graph_at(ReplayPosition replay_position, int kernel, const ReportProgress& progress) {
    const std::optional<ReplayFailure>& failure = stepper_.failure();
    if (failure && replay_position > ReplayPosition{failure->replay, failure->op}) {
        throw ReplayFailure(*failure);
    }
    if (std::ranges::any_of(scenario_.edits, [&](const Edit& edit) {
            return edit.target.replay == replay_position.replay && edit.target.position > 0 &&
                   edit.target.position <= replay_position.position;
        })) {
        throw InputError(
            "a CUDA graph cannot take a what-if in the middle of a launch; select the op instead of its "
            "kernel");
    }
    const Replayer& start = peek({replay_position.replay, 0}, progress);
    const std::vector<CudaNode>& nodes = kernels(1).graph_for(start).nodes();
    const auto [first, end] =
        std::ranges::equal_range(nodes, replay_position.position - 1, {}, &CudaNode::op);
    const auto stop =
        first - nodes.begin() + std::min<std::int64_t>(std::max(kernel, 0) + std::int64_t{1}, end - first);
    // Checking a stop takes the whole graph, and with it the node that faults.
    return kernels(1).run_to(start, static_cast<KernelId>(stop),
                             !failure || failure->replay != replay_position.replay);
}

at::Tensor Debugger::own_value(const TensorQuery& query, const ReportProgress& progress, bool aside) {
    if (query.kernel == no_id) {
        const Replayer& replayer =
            aside ? peek(query.replay_position(), progress) : seek(query.replay_position(), progress);
        return replayer.has_value(query.tensor) ? replayer.value(query.tensor) : at::Tensor();
    }
    const Lifetime lifetime = lifetime_of(run(), last_uses(run()), query.tensor);
    const GraphReplay& graph = graph_at(query.replay_position(), query.kernel, progress);
    return query.position >= lifetime.first && query.position <= lifetime.last &&
                   graph.has_memory(query.tensor)
               ? graph.value(query.tensor)
               : at::Tensor();
}

Values Debugger::values(const TensorQuery& query, const ReportProgress& progress, bool aside) {
    require_valid(query);
    std::optional<Elements> theirs;
    if (query.side != Side::replay) {
        if (const std::optional<HeldTensor>& held = query.held) {
            const Values other = values({held->replay, held->position, held->tensor}, progress, true);
            theirs = Elements(other.tensor(), held->slice,
                              other.sizes().size() == query.axes.size() ? query.axes : std::vector<int>());
        } else {
            theirs = reference_elements(reference_.get(), query, run().tensors[query.tensor], progress);
        }
        if (query.side == Side::reference) {
            return Values(*theirs);
        }
    }
    const at::Tensor value = own_value(query, progress, aside);
    if (!value.defined()) {
        throw InputError("the tensor has no value at this point of the replay");
    }
    Elements mine(value, query.slice, query.axes);
    if (theirs && theirs->view().sizes() != mine.view().sizes()) {
        throw InputError("the {} has the shape {} here", query.held ? "held tensor" : "reference",
                         shape_text(theirs->view().sizes()));
    }
    return Values(std::move(mine), std::move(theirs));
}

Effort Debugger::effort() {
    return {static_cast<std::int64_t>(stepper_.checkpoint_count()),
            stepper_.checkpoint_bytes() + (reference_ ? reference_->stepper().checkpoint_bytes() : 0),
            stepper_.ops_run()};
}

}  // namespace graphstep
