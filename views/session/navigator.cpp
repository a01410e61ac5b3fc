#include "views/session/navigator.h"

#include "core/analysis/debug/lineage.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/session/session.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

QString untested_text(int untested) {
    return untested == 0
               ? QString()
               : qt(fmt::format(
                     " {} could not be tested, for want of values or of a counterpart in the reference.",
                     count_text(untested, "op")));
}

/// The node after or before this one that is not inside it, or `no_id` at either end of the run.
NodeId neighbour(const Outline& outline, NodeId node, int direction) {
    for (; node != Outline::root; node = outline[node].parent) {
        const std::vector<NodeId>& siblings = outline[outline[node].parent].children;
        if (const int row = outline[node].row + direction; row >= 0 && row < std::ssize(siblings)) {
            return siblings[row];
        }
    }
    return no_id;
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

Cursor Navigator::cursor() const {
    return {session_.playback().replay(), session_.node()};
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
    const OpId op = failure.moment.position;
    arrive({failure.moment.replay, document.outline.node_of_op.at(op)},
           {"The replay stops here: " + failure.message + "\n" +
                qt(call_text(document.symbols(), document.run(), document.run().ops[op])),
            "bad"});
    const std::vector<Operand>& operands = session_.inspection().operands();
    session_.inspection().choose(
        static_cast<int>(std::ranges::find(operands, false, &Operand::is_output) - operands.begin()));
}

bool Navigator::is_past_failure(Cursor place) const {
    const std::optional<Playback::Failure>& failure = session_.playback().failure();
    return failure && Moment{place.replay, session_.document()->outline[place.node].end_op} > failure->moment;
}

void Navigator::step_to(NodeId node, int direction) {
    const Outline& outline = session_.document()->outline;
    Cursor next{cursor().replay, node};
    if (node == no_id) {
        next = {cursor().replay + direction,
                direction > 0 ? outline.node_of_op.front() : outline.node_of_op.back()};
    }
    if (next.replay < 0 || next.replay >= session_.playback().scenario().replays) {
        return;
    }
    if (direction > 0 && is_past_failure(next)) {
        stop_at_failure();
    } else {
        go_to(next);
    }
}

void Navigator::step_op(int direction) {
    const OpId op = session_.op() + direction;
    step_to(
        op >= 0 && op < session_.document()->op_count() ? session_.document()->outline.node_of_op[op] : no_id,
        direction);
}

void Navigator::step_over(int direction) {
    step_to(neighbour(session_.document()->outline, session_.node(), direction), direction);
}

void Navigator::step_kernel(int direction) {
    // An op's kernels follow it in the outline, so from an op or a group this goes to its first.
    const std::vector<NodeId>& kernels = session_.document()->outline.node_of_kernel;
    const auto next = direction > 0
                          ? std::ranges::upper_bound(kernels, session_.node()) - kernels.begin()
                          : std::ranges::lower_bound(kernels, session_.node()) - kernels.begin() - 1;
    if (next >= 0 && next < std::ssize(kernels)) {
        step_to(kernels[next], direction);
    } else if (const int replay = cursor().replay + direction;
               replay >= 0 && replay < session_.playback().scenario().replays) {
        const Cursor wrapped{replay, direction > 0 ? kernels.front() : kernels.back()};
        direction > 0 && is_past_failure(wrapped) ? stop_at_failure() : go_to(wrapped);
    }
}

void Navigator::step_into() {
    const std::vector<NodeId>& inside = session_.document()->outline[session_.node()].children;
    inside.empty() ? step_over(1) : go_to(Cursor{cursor().replay, inside.front()});
}

void Navigator::step_out() {
    session_.select_node(session_.document()->outline[session_.node()].parent);
}

void Navigator::ask(const std::string& kind, Json parameters, std::function<void(const Stop&)> done) {
    set_report({"Running… Esc interrupts.", "plain"});
    session_.playback().request(
        kind, std::move(parameters), this, [this, done = std::move(done)](const Reply& reply) {
            if (reply.status == Reply::Status::done) {
                done(reply.message.body);
            } else if (reply.message.body.contains("cause") && session_.playback().failure()) {
                stop_at_failure();
            } else {
                set_report({"The search has no answer: " + qt(reply.error) + ".", "caution"});
            }
        });
}

void Navigator::search(bool backwards, Cursor until) {
    const std::vector<Breakpoint> breakpoints = session_.breakpoints().enabled();
    if (std::ranges::all_of(breakpoints, &Condition::empty, &Breakpoint::condition)) {
        // Places alone need no values, so this works with no engine too.
        Stop stop;
        const auto stops = [&](Cursor at) {
            const auto hit = std::ranges::find_if(breakpoints, [&](const Breakpoint& one) {
                return std::ranges::binary_search(one.nodes, at.node);
            });
            if (at == until || hit != breakpoints.end()) {
                stop = {at, 0, at == until ? "" : breakpoint_hit_text(*hit, "")};
            }
            return stop.cursor == at;
        };
        next_stop(nodes_of(breakpoints, until.node), cursor(), session_.playback().scenario().replays,
                  backwards, stops);
        finish_search(stop, backwards);
        return;
    }
    BreakpointSearch wanted{{}, cursor(), backwards, until};
    std::ranges::transform(breakpoints, std::back_inserter(wanted.breakpoints), &Breakpoint::text);
    ask("continue", {{"search", wanted}},
        [this, backwards](const Stop& stop) { finish_search(stop, backwards); });
}

void Navigator::finish_search(const Stop& stop, bool backwards) {
    const std::vector<NodeId>& ops = session_.document()->outline.node_of_op;
    const Cursor end =
        backwards ? Cursor{0, ops.front()} : Cursor{session_.playback().scenario().replays - 1, ops.back()};
    const Cursor target = stop.found() ? stop.cursor : end;
    if (!backwards && is_past_failure(target)) {
        stop_at_failure();
        return;
    }
    const QString text =
        stop.found() ? qt(stop.message)
                     : QString("No breakpoint stopped it before the %1.").arg(backwards ? "start" : "end");
    arrive(target,
           {(text + untested_text(stop.untested)).trimmed(), stop.untested > 0 ? "caution" : "plain"});
    session_.inspection().choose(stop.operand);
}

void Navigator::resume(bool backwards) {
    search(backwards, {});
}

void Navigator::run_to(NodeId node) {
    if (node != session_.node()) {
        search(node < session_.node(), {cursor().replay, node});
    }
}

void Navigator::run_to(const Frame& line) {
    const Document& document = *session_.document();
    try {
        const std::vector<NodeId> nodes =
            parse_breakpoint(document.symbols(), document.run(), document.outline,
                             breakpoint_text(document.symbols(), line))
                .nodes;
        const auto next = std::ranges::upper_bound(nodes, session_.node());
        run_to(next == nodes.end() ? nodes.back() : *next);
    } catch (const InputError& error) {
        set_report({"There is nowhere to run to: " + qt(error.what()) + ".", "caution"});
    }
}

QString Navigator::go_to(const std::string& place) {
    const Document& document = *session_.document();
    try {
        const Breakpoint found =
            parse_breakpoint(document.symbols(), document.run(), document.outline, place);
        if (!found.condition.empty()) {
            return "a condition belongs in a breakpoint";
        }
        const auto next = std::ranges::upper_bound(found.nodes, session_.node());
        session_.select_node(next == found.nodes.end() ? found.nodes.front() : *next);
        return {};
    } catch (const InputError& error) {
        return qt(error.what());
    }
}

void Navigator::show_first(const Stop& stop, const QString& nothing) {
    if (stop.found()) {
        arrive(stop.cursor, {qt(stop.message), "bad"});
        session_.inspection().choose(stop.operand);
        return;
    }
    const int replays = session_.playback().scenario().replays;
    set_report({nothing + (replays == 1 ? " in the replay." : QString(" in %1 replays.").arg(replays)) +
                    untested_text(stop.untested),
                stop.untested > 0 ? "caution" : "good"});
}

void Navigator::run_to_first_nan() {
    ask("first_nan", Json::object(), [this](const Stop& stop) { show_first(stop, "No op gives a NaN"); });
}

void Navigator::run_to_first_mismatch() {
    Playback& playback = session_.playback();
    const Capture& capture = session_.document()->capture;
    if (playback.scenario().reference != ReferenceKind::none) {
        ask("first_mismatch", {{"tolerance", tolerance ? Json(*tolerance) : Json()}},
            [this](const Stop& stop) {
                show_first(stop, "No op differs from the reference beyond the tolerance");
                if (stop.found()) {
                    Q_EMIT arrived_at_mismatch();
                }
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
    const Document& document = *session_.document();
    std::vector<Operand> candidates{*chosen};
    if (document.outline[session_.node()].is_within_op() &&
        producer_of(document.run(), chosen->tensor, chosen->position) == session_.op()) {
        candidates = session_.inspection().operands();
        std::erase_if(candidates, std::mem_fn(&Operand::is_output));
    }
    for (const Operand& operand : candidates) {
        if (const OpId producer = producer_of(document.run(), operand.tensor, operand.position);
            producer != no_id) {
            go_to_tensor(producer, operand.tensor, true);
            return;
        }
    }
    set_report({"No earlier op wrote these values: they are an input, a weight or a constant.", "plain"});
}

std::vector<OpId> Navigator::consumers() const {
    const Operand* chosen = session_.inspection().operand();
    std::vector<OpId> ops = chosen == nullptr
                                ? std::vector<OpId>()
                                : consumers_of(session_.document()->run(), chosen->tensor, chosen->position);
    std::erase_if(ops,
                  [&](OpId op) { return session_.document()->outline.node_of_op[op] == session_.node(); });
    return ops;
}

void Navigator::go_to_other_pass() {
    const Run& run = session_.document()->run();
    const OutlineNode& node = session_.document()->outline[session_.node()];
    for (OpId op = node.first_op; op < node.end_op; ++op) {
        const std::vector<OpId> others =
            run.ops[op].forward_op != no_id ? std::vector{run.ops[op].forward_op} : backward_ops_of(run, op);
        if (!others.empty()) {
            session_.select_op(others.front());
            return;
        }
    }
    set_report({"This has no partner in a forward or backward pass.", "plain"});
}

}  // namespace graphstep
