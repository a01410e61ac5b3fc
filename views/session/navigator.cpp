#include "views/session/navigator.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/session/session.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

QString untested_text(int untested) {
    return untested == 0 ? QString()
                         : qt(fmt::format(" {} could not be tested, since they have no values, or no "
                                          "counterpart in the reference.",
                                          count_text(untested, "op")));
}

}  // namespace

Navigator::Navigator(Session& session) : session_(session) {
    const auto forget = [this] { set_report({}); };
    connect(&session, &Session::document_changed, this, forget);
    connect(&session, &Session::selection_changed, this, forget);
    connect(&session.playback(), &Playback::scenario_changed, this, forget);
    connect(&session.playback(), &Playback::replay_changed, this, forget);
    connect(&session.playback(), &Playback::failure_found, this, &Navigator::stop_at_failure);
}

Stepping Navigator::stepping() const {
    const Document& document = *session_.document();
    return {document.symbols(),
            document.run(),
            document.outline,
            session_.playback().scenario().replays,
            {session_.playback().replay(), session_.node()}};
}

void Navigator::set_report(Report report) {
    report_ = std::move(report);
    Q_EMIT reported();
}

void Navigator::go_to(Cursor cursor) {
    arrive(cursor, {});
}

void Navigator::arrive(Cursor cursor, Report report) {
    session_.playback().set_replay(cursor.replay);
    session_.select_node(cursor.node);
    set_report(std::move(report));
}

void Navigator::stop_at_failure() {
    const Playback::Failure& failure = *session_.playback().failure();
    const Document& document = *session_.document();
    const OpId op = failure.replay_position.position;
    arrive({failure.replay_position.replay, document.outline.node_of_op.at(op)},
           {"The replay stops here: " + failure.message + "\n" +
                qt(call_text(document.symbols(), document.run(), document.run().ops[op])),
            "bad"});
    const std::vector<Operand>& operands = session_.inspection().operands();
    session_.inspection().choose(
        static_cast<int>(std::ranges::find(operands, false, &Operand::is_output) - operands.begin()));
}

bool Navigator::is_past_failure(Cursor place) const {
    const std::optional<Playback::Failure>& failure = session_.playback().failure();
    return failure && stepping().position_of(place) > failure->replay_position;
}

void Navigator::step_to(std::optional<Cursor> next) {
    if (next) {
        *next > stepping().cursor&& is_past_failure(*next) ? stop_at_failure() : go_to(*next);
    }
}

void Navigator::step_op(int direction) {
    step_to(stepping().step_op(direction));
}

void Navigator::step_over(int direction) {
    step_to(stepping().step_over(direction));
}

void Navigator::step_line(int direction) {
    step_to(stepping().step_line(direction));
}

void Navigator::step_kernel(int direction) {
    step_to(stepping().step_kernel(direction));
}

void Navigator::step_into() {
    const std::optional<Cursor> next = stepping().step_into();
    // A module in which the replay fails can still be entered.
    next&& session_.document()->outline[next->node].parent == session_.node() ? go_to(*next) : step_to(next);
}

void Navigator::step_out() {
    step_to(stepping().step_out());
}

void Navigator::ask(const auto& request, std::function<void(const Stop&)> done) {
    set_report({"Running… Esc interrupts.", "plain"});
    session_.playback().request(request, this, [this, done = std::move(done)](const auto& answer) {
        if (answer.is_done()) {
            done(answer.result);
        } else if (answer.details.cause != ErrorDetails::Cause::none && session_.playback().failure()) {
            stop_at_failure();
        } else {
            set_report({"The search has no answer: " + qt(answer.error) + ".", "caution"});
        }
    });
}

void Navigator::search(bool backwards, Cursor until) {
    const std::vector<Breakpoint> breakpoints = session_.breakpoints().enabled();
    if (std::ranges::all_of(breakpoints, &Condition::empty, &Breakpoint::condition)) {
        // Places alone need no values, so this works with no engine too.
        return finish_search(stepping().next_breakpoint(breakpoints, backwards, until), backwards);
    }
    BreakpointSearch wanted{{}, stepping().cursor, backwards, until};
    std::ranges::transform(breakpoints, std::back_inserter(wanted.breakpoints), &Breakpoint::text);
    ask(ContinueRequest{wanted}, [this, backwards](const Stop& stop) {
        finish_search(stop, backwards);
        if (!stop.found() && !session_.playback().failure()) {
            Report report = report_;
            report.text += " It was tested " + searched_text() + ".";
            offer_kept_replays(report, [this] {
                go_to(stepping().end(true));
                resume(false);
            });
            set_report(report);
        }
    });
}

void Navigator::finish_search(const Stop& stop, bool backwards) {
    const Cursor target = stop.found() ? stop.cursor : stepping().end(backwards);
    if (!backwards && is_past_failure(target)) {
        stop_at_failure();
        return;
    }
    const QString text =
        stop.found() ? qt(stop.message)
                     : QString("No breakpoint stopped it before the %1.").arg(backwards ? "start" : "end");
    arrive(target,
           {(text + untested_text(stop.untested)).trimmed(), stop.untested > 0 ? "caution" : "plain"});
    show_operand(stop);
}

void Navigator::show_operand(const Stop& stop) {
    session_.inspection().choose(stop.operand);
    if (stop.message.find("NaN") != std::string::npos) {
        session_.inspection().show_first_nan();
    }
}

void Navigator::resume(bool backwards) {
    search(backwards, {});
}

void Navigator::run_to(NodeId node) {
    if (node != session_.node()) {
        search(node < session_.node(), {session_.playback().replay(), node});
    }
}

void Navigator::run_to(const Frame& line) {
    try {
        run_to(stepping().next_at_line(line));
    } catch (const InputError& error) {
        set_report({"There is nowhere to run to: " + qt(error.what()) + ".", "caution"});
    }
}

QString Navigator::go_to(const std::string& place) {
    try {
        session_.select_node(stepping().next_at_place(place));
        return {};
    } catch (const InputError& error) {
        return qt(error.what());
    }
}

QString Navigator::searched_text() const {
    const Scenario& scenario = session_.playback().scenario();
    const bool repeats =
        scenario.replays > std::max<std::ptrdiff_t>(std::ssize(scenario.inputs.kept_replays), 1) &&
        !scenario.inputs.in_turn;
    return qt(fmt::format("{} {}{}", scenario.inputs.kept_replays.empty() ? "on" : "in",
                          inputs_text(scenario, session_.document()->capture),
                          repeats ? fmt::format(", in {} replays", scenario.replays) : ""));
}

void Navigator::offer_kept_replays(Report& report, const std::function<void()>& again) {
    const Capture& capture = session_.document()->capture;
    const Scenario& now = session_.playback().scenario();
    const auto kept = std::min<std::ptrdiff_t>(std::ssize(capture.kept_replays), most_replays);
    if (std::min<std::ptrdiff_t>(std::ssize(now.inputs.kept_replays), now.replays) >= kept ||
        now.reference == ReferenceKind::replay) {
        if (kept == 0 && is_programs_graph(capture.options.made_by)) {
            report.text += " Those may be only placeholders, and none of the program's replays was kept.";
            report.tone = "caution";
        }
        return;
    }
    if (now.inputs.kept_replays.empty()) {
        report.text += " The program's replays had other inputs.";
        report.tone = "caution";
    }
    report.offer = kept == 1 ? QString("Search Replay %1").arg(capture.kept_replays.front().number)
                             : QString("Search the %1 Kept Replays").arg(kept);
    report.accept = [this, again] {
        session_.playback().change(
            [this](Scenario& scenario) { take_kept_replays_in_turn(scenario, session_.document()->capture); },
            this,
            [this, again](const QString& objection) {
                session_.playback().set_replay(0);
                objection.isEmpty() ? again() : set_report({sentence(objection), "caution"});
            });
    };
}

void Navigator::show_first(const Stop& stop, const QString& nothing, const std::function<void()>& again) {
    const Scenario& scenario = session_.playback().scenario();
    if (stop.found()) {
        const QString where = scenario.inputs.kept_replays.empty()
                                  ? searched_text()
                                  : qt("in " + replay_name(scenario, stop.cursor.replay));
        arrive(stop.cursor, {qt(stop.message) + " This is " + where + ".", "bad"});
        show_operand(stop);
        return;
    }
    Report report{nothing + " " + searched_text() + "." + untested_text(stop.untested),
                  stop.untested > 0 ? "caution" : "good"};
    offer_kept_replays(report, again);
    set_report(std::move(report));
}

void Navigator::run_to_first_nan() {
    ask(FirstNanRequest(),
        [this](const Stop& stop) { show_first(stop, "No op gives a NaN", [this] { run_to_first_nan(); }); });
}

void Navigator::compare_with_replay(std::int64_t number) {
    session_.playback().change(
        [&](Scenario& scenario) {
            scenario.reference = ReferenceKind::replay;
            scenario.reference_replay = number;
        },
        this,
        [this](const QString& objection) {
            objection.isEmpty() ? run_to_first_mismatch() : set_report({sentence(objection), "caution"});
        });
}

void Navigator::run_to_first_mismatch() {
    Playback& playback = session_.playback();
    const Capture& capture = session_.document()->capture;
    if (playback.is_changing()) {
        // The reference that has just been chosen is still being tried.
        playback.change([](Scenario& /*scenario*/) {}, this,
                        [this](const QString& objection) {
                            objection.isEmpty() ? run_to_first_mismatch()
                                                : set_report({sentence(objection), "caution"});
                        });
    } else if (playback.scenario().reference != ReferenceKind::none) {
        ask(FirstMismatchRequest{session_.tolerance()}, [this](const Stop& stop) {
            show_first(stop, "No op differs from the reference beyond the tolerance",
                       [this] { run_to_first_mismatch(); });
            if (stop.found()) {
                Q_EMIT arrived_at_mismatch();
            }
        });
    } else if (capture.symbols.has_kernels() && capture.verdict != Verdict::not_replayable) {
        playback.change([](Scenario& scenario) { scenario.reference = ReferenceKind::eager; }, this,
                        [this](const QString& objection) {
                            objection.isEmpty() ? run_to_first_mismatch()
                                                : set_report({sentence(objection), "caution"});
                        });
    } else if (capture.main_run + 1 == std::ssize(capture.runs) ||
               !playback.scenario().inputs.files.empty()) {
        set_report({"There is nothing to compare with. Choose a reference in the bar above.", "caution"});
    } else {
        playback.change(
            [&](Scenario& scenario) { compare_with_model(scenario, capture); }, this,
            [this](const QString& objection) {
                objection.isEmpty()
                    ? run_to_first_mismatch()
                    : set_report({"The model cannot be the reference: " + objection + ".", "caution"});
            });
    }
}

void Navigator::go_to_tensor(OpId op, TensorId tensor, bool as_output) {
    session_.select_op(op);
    session_.inspection().choose_tensor(tensor, as_output);
}

void Navigator::go_to_producer() {
    const Operand* chosen = session_.inspection().operand();
    if (chosen == nullptr) {
        return;
    }
    if (const auto producer = stepping().producer(*chosen, session_.inspection().operands())) {
        go_to_tensor(producer->op, producer->tensor, true);
    } else {
        set_report({"No earlier op wrote these values: they are an input, a weight or a constant.", "plain"});
    }
}

std::vector<OpId> Navigator::consumers() const {
    const Operand* chosen = session_.inspection().operand();
    return chosen == nullptr ? std::vector<OpId>() : stepping().consumers(*chosen);
}

void Navigator::go_to_other_pass() {
    const OpId op = stepping().op_in_other_pass();
    op != no_id ? session_.select_op(op)
                : set_report({"This has no partner in a forward or backward pass.", "plain"});
}

}  // namespace graphstep
