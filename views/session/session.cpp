#include "views/session/session.h"

#include <spdlog/spdlog.h>

#include "core/analysis/tolerance.h"
#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

/// For a module, the stack of the line that called it: what its ops' stacks have in common, above its own
/// frames.
std::vector<Frame> stack_of(const Document& document, NodeId id) {
    const OutlineNode& node = document.outline[id];
    const Run& run = document.run();
    std::vector<Frame> stack = document.symbols().frames_of(source_stack(run, run.ops[node.first_op]));
    if (node.kind == OutlineNode::Kind::module) {
        int depth = 0;
        for (CallId call = node.call; call != no_id; call = run.calls[call].parent) {
            ++depth;
        }
        const auto entry = std::ranges::find_if(stack, [&](const Frame& frame) {
            return frame.library && frame.function == "_call_impl" && --depth == 0;
        });
        if (std::any_of(stack.begin(), entry, [](const Frame& frame) { return !frame.library; })) {
            stack.erase(entry, stack.end());
        }
    }
    return stack;
}

/// Null if there is none. With a `replay`, it must be of that one.
const Finding* first_problem(const Capture& capture, std::int64_t replay) {
    const auto found = std::ranges::find_if(capture.findings, [&](const Finding& finding) {
        return finding.severity != Severity::note && (replay == 0 || finding.replay == replay);
    });
    return found != capture.findings.end() ? &*found : nullptr;
}

}  // namespace

Session::Session() {
    connect(&playback_, &Playback::scenario_changed, this, &Session::follow_reference);
    connect(&playback_, &Playback::replay_changed, this, &Session::follow_reference);
}

void Session::open(DocumentPtr document, std::unique_ptr<EngineLink> link, const DocumentPtr& earlier,
                   std::int64_t kept_replay) {
    if (document_) {
        Q_EMIT closing();
        spdlog::info("closed {}", one_line(document_->file.string()));
    }
    previous_capture_ = earlier ? earlier->file : std::filesystem::path();
    previous_scratch_ = earlier ? earlier->scratch : nullptr;
    document_ = std::move(document);
    changes_ = document_ && earlier ? std::optional(compare_findings(earlier->capture, document_->capture))
                                    : std::nullopt;
    tasks_ = document_ ? document_->tasks : nullptr;
    ++schedules_started_;
    op_errors_.clear();
    node_ = finding_ = difference_ = no_id;
    comparison_.reset();
    ++comparisons_started_;
    stack_.clear();
    stack_source_ = document_;
    watches_.set_document(document_);
    Q_EMIT document_changed();
    breakpoints_.set_document(document_);
    // A capture that this window has just made holds only what the user's own model has run.
    const bool runs_kernels = engine_.settings.runs_kernels ||
                              (document_ && document_->scratch && document_->symbols().has_kernels());
    const Finding* const first = document_ ? first_problem(document_->capture, kept_replay) : nullptr;
    if (first != nullptr && document_->capture.kept_replay(first->replay) != nullptr) {
        kept_replay = first->replay;
    }
    playback_.reset(runs_kernels, kept_replay);
    engine_.open(document_, std::move(link), kept_replay);
    Q_EMIT comparison_changed();
    Q_EMIT stack_changed();
    if (!document_) {
        return;
    }
    compare_with_run({});
    if (first != nullptr) {
        select_finding(static_cast<int>(first - document_->capture.findings.data()));
    }
    const IdList& top = document_->outline[Outline::root].children;
    if (node_ == no_id && !top.empty()) {
        const auto first_task =
            std::ranges::find_if(top, [&](NodeId node) { return document_->outline[node].tasks > 0; });
        node_ = first_task != top.end() ? *first_task : top.front();
        Q_EMIT selection_changed();
        if (finding_ == no_id) {
            show_stack(stack_of(*document_, node_));
        }
    }
    Q_EMIT opened();
}

void Session::show_kept_replay(std::int64_t number, std::function<void()> then) {
    if (playback_.scenario().inputs.kept_replays == std::vector{number}) {
        return then ? then() : void();
    }
    playback_.change(
        [&](Scenario& scenario) {
            scenario.inputs = {.kept_replays = {number}};
            scenario.replays = 1;
            scenario.edits.clear();
        },
        this,
        [this, then = std::move(then)](const QString& objection) {
            if (!objection.isEmpty()) {
                Q_EMIT failed("That replay cannot be shown: " + objection + ".");
            } else if (then) {
                then();
            }
        });
}

void Session::set_frame(int frame) {
    // A finding's or a module's stack need not be that of the selection's last op.
    const std::vector<Frame> own =
        node_ == no_id
            ? std::vector<Frame>()
            : document_->symbols().frames_of(source_stack(document_->run(), document_->run().ops[op()]));
    const bool is_own = frame >= 0 && frame < std::ssize(own) && own[frame].file == stack_[frame].file &&
                        own[frame].function == stack_[frame].function;
    if (const int chosen = is_own ? frame : no_id; std::exchange(frame_, chosen) != chosen) {
        Q_EMIT frame_changed();
    }
}

void Session::cap_streams(int cap) {
    in_background(
        this,
        [shown = document_, cap] {
            return std::make_shared<const TaskView>(shown->capture, shown->outline, shown->graph, cap);
        },
        [this, number = ++schedules_started_](TaskViewPtr made) {
            if (number == schedules_started_) {
                tasks_ = std::move(made);
                Q_EMIT tasks_changed();
            }
        },
        [this](const QString& error) { Q_EMIT failed(error); });
}

void Session::set_op_errors(std::vector<double> errors) {
    op_errors_ = std::move(errors);
    Q_EMIT op_errors_changed();
}

void Session::select_node(NodeId node) {
    if (node == Outline::root || node == no_id) {
        return;
    }
    if (std::exchange(node_, node) != node) {
        Q_EMIT selection_changed();
    }
    show_stack(stack_of(*document_, node));
}

void Session::select_op(OpId op) {
    if (document_ && op >= 0 && op < document_->op_count()) {
        select_node(document_->outline.node_of_op[op]);
    }
}

void Session::show_stack(std::vector<Frame> stack, DocumentPtr source) {
    stack_ = std::move(stack);
    stack_source_ = source ? std::move(source) : document_;
    Q_EMIT stack_changed();
}

OpId Session::shown_op_for(const Finding& finding) const {
    const Capture& capture = document_->capture;
    if (finding.op == no_id || finding.run == capture.main_run) {
        return finding.op;
    }
    // The op ran in another call; the nearest thing here is an op from the same line.
    const Frame* place = user_frame(finding.stack);
    const RunRef shown{&capture, capture.main_run};
    for (OpId op = 0; place != nullptr && op < document_->op_count(); ++op) {
        if (const Frame* frame = shown.place(op);
            frame != nullptr && frame->line == place->line && frame->file == place->file) {
            return op;
        }
    }
    return std::min(finding.op - 1, document_->op_count() - 1);
}

void Session::select_finding(int index) {
    const Finding& finding = document_->capture.findings[index];
    finding_ = index;
    // The user's what-ifs and choice of several replays are not to be lost by looking at a finding.
    if (const Scenario& scenario = playback_.scenario();
        document_->capture.kept_replay(finding.replay) != nullptr && scenario.edits.empty() &&
        scenario.replays == 1 && engine_.can_answer()) {
        show_kept_replay(finding.replay);
    }
    select_op(shown_op_for(finding));
    if (!finding.stack.empty()) {
        show_stack(finding.stack);
    }
    Q_EMIT finding_selected();
}

void Session::step_finding(int direction) {
    if (const int count = document_ ? static_cast<int>(document_->capture.findings.size()) : 0; count > 0) {
        select_finding(finding_ == no_id && direction < 0 ? count - 1
                                                          : (finding_ + direction + count) % count);
    }
}

void Session::compare(std::function<ComparisonPtr()> make) {
    in_background(
        this, std::move(make),
        [this, number = ++comparisons_started_](ComparisonPtr made) {
            if (number == comparisons_started_) {
                comparison_ = std::move(made);
                difference_ = no_id;
                Q_EMIT comparison_changed();
            }
        },
        [this](const QString& error) { Q_EMIT failed(error); });
}

void Session::compare_with_run(std::optional<int> run) {
    compare([shown = document_, run] { return Comparison::make(shown, shown, run); });
}

void Session::make_run_the_reference(int run) {
    compare_with_run(run);
    const bool is_retrace = run > document_->capture.main_run;
    playback_.change(
        [&](Scenario& scenario) {
            scenario.reference = is_retrace ? ReferenceKind::model : ReferenceKind::none;
            if (is_retrace) {
                scenario.inputs = {.run = run};
                scenario.replays = 1;
            }
        },
        this,
        [this](const QString& objection) {
            if (!objection.isEmpty() && engine_.can_answer()) {
                Q_EMIT failed("Only its ops can be compared: " + objection + ".");
            }
        });
}

// The ops that are shown beside this run's are those of the reference that its tensors are compared with.
void Session::follow_reference() {
    if (!document_) {
        return;
    }
    const Scenario& scenario = playback_.scenario();
    const int own = document_->capture.main_run;
    const int run = scenario.reference != ReferenceKind::model ? own
                    : scenario.inputs.in_turn                  ? own + playback_.replay()
                                                               : scenario.inputs.run;
    const decltype(followed_reference_) now(
        scenario.reference, scenario.reference == ReferenceKind::replay ? scenario.reference_replay : run,
        scenario.inputs.kept_replays);
    if (std::exchange(followed_reference_, now) != now && scenario.reference != ReferenceKind::none &&
        scenario.reference != ReferenceKind::file) {
        compare_with_run(scenario.reference == ReferenceKind::model && run <= own ? std::nullopt
                                                                                  : std::optional(run));
    }
}

double Session::tolerance_for(std::string_view dtype) const {
    return tolerance_.value_or(kernel_allowance(dtype));
}

void Session::set_tolerance(std::optional<double> tolerance) {
    tolerance_ = tolerance;
    Q_EMIT tolerance_changed();
}

void Session::compare_with_previous_capture() {
    compare_with_file(qt_path(previous_capture_));
}

void Session::compare_with_file(const QString& path) {
    spdlog::info("comparing with {}", one_line(path.toStdString()));
    compare([shown = document_, file = native_path(path),
             scratch = native_path(path) == previous_capture_ ? previous_scratch_ : nullptr] {
        const DocumentPtr other = Document::load(file, scratch);
        return Comparison::make(shown, other, other->capture.main_run);
    });
}

void Session::select_difference(int hunk) {
    difference_ = hunk;
    const Hunk& chosen = comparison_->diff.hunks[hunk];
    select_op(comparison_->anchor(chosen));
    if (const auto [side, op] = comparison_->diff.first_op(chosen); chosen.left.size() == 0) {
        show_stack(side.symbols().frames_of(source_stack(side.run(), side.op(op))), comparison_->other);
    }
    Q_EMIT difference_selected();
}

void Session::step_difference(int direction) {
    const int count = comparison_ ? static_cast<int>(comparison_->diff.hunks.size()) : 0;
    int hunk = difference_ == no_id && direction < 0 ? 0 : difference_;
    for (int tried = 0; tried < count; ++tried) {
        hunk = (hunk + direction + count) % count;
        if (comparison_->diff.hunks[hunk].kind != Hunk::Kind::equal) {
            select_difference(hunk);
            return;
        }
    }
}

}  // namespace graphstep
