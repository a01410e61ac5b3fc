#include "views/session/session_keeper.h"

#include <spdlog/spdlog.h>

#include "core/base/text.h"
#include "views/theme/widgets.h"

namespace graphstep {

using WhatIf = SessionKeeper::WhatIf;
using Waiting = SessionKeeper::Waiting;
// NOLINTBEGIN(misc-use-internal-linkage): the JSON library finds them by their arguments' namespace
GRAPHSTEP_DEFINE_JSON(WhatIf, anchor, edit)
GRAPHSTEP_DEFINE_JSON(Waiting, selection, what_ifs, inputs, replays)
GRAPHSTEP_DEFINE_JSON(Watch, name, expression, anchor, slice)
GRAPHSTEP_DEFINE_JSON(BreakpointList::Saved, text, enabled, op, line)
// NOLINTEND(misc-use-internal-linkage)

namespace {

QString key_of(const Document& document) {
    const CheckOptions& options = document.capture.options;
    return options.made_by == RecordingSource::check
               ? qt_path(options.remote.host + ":" +
                         (std::filesystem::path(options.folder) / options.target).lexically_normal().string())
               : qt_path(document.file.lexically_normal());
}

/// A what-if is made on an operand of an op, or of a group that ends with that op.
std::optional<WhatIf> what_if_of(const Document& document, const Edit& edit) {
    for (NodeId node = edit.op == no_id ? no_id : document.outline.node_of_op[edit.op]; node > Outline::root;
         node = document.outline[node].parent) {
        const std::vector<Operand> operands =
            operands_of(document.symbols(), document.run(), document.outline[node]);
        const auto operand = std::ranges::find_if(operands, [&](const Operand& one) {
            return one.tensor == edit.target.tensor && one.position == edit.target.position;
        });
        if (operand != operands.end()) {
            return WhatIf{Anchors(document.capture, document.outline)
                              .of_operand(node, static_cast<int>(operand - operands.begin())),
                          edit};
        }
    }
    return std::nullopt;
}

QString what_if_text(const WhatIf& what_if) {
    return qt(fmt::format("the what-if that set {} of {} to {}", what_if.anchor.role,
                          what_if.anchor.node.name, what_if.edit.value));
}

}  // namespace

SessionKeeper::SessionKeeper(Session& session) : session_(session) {
    constexpr int pause_ms = 2000;
    pause_.setSingleShot(true);
    pause_.setInterval(pause_ms);
    connect(&pause_, &QTimer::timeout, this, &SessionKeeper::save);
    connect(&session, &Session::closing, this, [this] {
        save();
        key_.clear();
    });
    connect(&session, &Session::opened, this, &SessionKeeper::restore);
    // The window may be killed, so it does not wait to be closed.
    connect(&session.breakpoints(), &BreakpointList::changed, &pause_, qOverload<>(&QTimer::start));
    connect(&session.watches(), &WatchList::changed, &pause_, qOverload<>(&QTimer::start));
    connect(&session.playback(), &Playback::scenario_changed, &pause_, qOverload<>(&QTimer::start));
}

SessionKeeper::~SessionKeeper() {
    try {
        save();
    } catch (const std::exception& error) {
        spdlog::warn("the breakpoints and watches could not be kept: {}", error.what());
    }
}

void SessionKeeper::save() {
    if (key_.isEmpty()) {
        return;
    }
    const Document& document = *session_.document();
    const Scenario& scenario = session_.playback().scenario();
    Waiting now = waiting_;
    if (session_.node() != first_node_) {
        now.selection = Anchors(document.capture, document.outline)
                            .of_operand(session_.node(), session_.inspection().chosen());
    }
    for (const Edit& edit : scenario.edits) {
        if (std::optional<WhatIf> what_if = what_if_of(document, edit)) {
            now.what_ifs.push_back(std::move(*what_if));
            now.inputs = scenario.inputs;
            now.replays = scenario.replays;
        }
    }
    const std::vector<BreakpointList::Saved> breakpoints = session_.breakpoints().saved();
    const std::vector<Watch>& watches = session_.watches().entries();
    Json saved = now;
    saved.update({{"breakpoints", breakpoints}, {"watches", watches}});
    const bool is_empty = !now.selection && now.what_ifs.empty() && breakpoints.empty() && watches.empty();
    settings::set_debugging_state(key_,
                                  is_empty ? QByteArray() : QByteArray::fromStdString(json_text(saved)));
}

void SessionKeeper::restore() {
    key_ = key_of(*session_.document());
    first_node_ = session_.node();
    waiting_ = {};
    const QByteArray stored = settings::debugging_state(key_);
    if (stored.isEmpty()) {
        return;
    }
    QStringList lost;
    try {
        const Json saved = parse_json(stored.toStdString());
        waiting_ = saved;
        for (const auto& breakpoint : saved.at("breakpoints").get<std::vector<BreakpointList::Saved>>()) {
            session_.breakpoints().restore(breakpoint);
            if (session_.breakpoints().entries().back().lost) {
                lost.append(qt("the breakpoint “" + breakpoint.text + "”"));
            }
        }
        for (const auto& watch : saved.at("watches").get<std::vector<Watch>>()) {
            session_.watches().add(watch);
            if (session_.watches().entries().back().is_lost()) {
                lost.append(qt("the watch on " + watch.name));
            }
        }
    } catch (const std::exception& error) {
        Q_EMIT session_.failed("The breakpoints and watches that were kept in the settings are damaged: " +
                               qt(error.what()) + ".");
        return;
    }
    // A call that failed has too few ops to say what is gone.
    if (session_.document()->run().finished) {
        restore_selection(lost);
        restore_what_ifs(lost);
        if (!lost.isEmpty()) {
            Q_EMIT session_.failed(QString("%1 no longer %2 this capture: %3.")
                                       .arg(lost.size() == 1 ? "One thing" : "These",
                                            lost.size() == 1 ? "fits" : "fit", lost.join("; ")));
        }
    }
}

void SessionKeeper::restore_selection(QStringList& lost) {
    const std::optional<OperandAnchor> selection = std::exchange(waiting_.selection, std::nullopt);
    const Anchors anchors(session_.document()->capture, session_.document()->outline);
    if (const NodeId node = selection ? anchors.find(selection->node) : no_id; node != no_id) {
        first_node_ = no_id;
        session_.select_node(node);
        session_.inspection().choose(anchors.find(*selection).value_or(Anchors::FoundOperand()).operand);
    } else if (selection) {
        lost.append(qt("the selection, " + selection->node.name));
    }
}

void SessionKeeper::restore_what_ifs(QStringList& lost) {
    const DocumentPtr document = session_.document();
    std::vector<Edit> edits;
    for (const WhatIf& what_if : std::exchange(waiting_.what_ifs, {})) {
        const auto found = Anchors(document->capture, document->outline).find(what_if.anchor);
        if (!found) {
            lost.append(what_if_text(what_if));
            continue;
        }
        const Operand operand =
            operands_of(document->symbols(), document->run(), document->outline[found->node])[found->operand];
        edits.push_back(
            {{what_if.edit.target.replay, operand.position, operand.tensor, what_if.edit.target.slice},
             what_if.edit.value,
             document->outline[found->node].end_op - 1});
        waiting_.what_ifs.push_back(what_if);
    }
    // They are for other inputs than the replay that has just been asked for.
    const InputChoice& asked = session_.playback().scenario().inputs;
    if (edits.empty() || (!asked.kept_replays.empty() && asked != waiting_.inputs)) {
        return;
    }
    const auto apply = [&](Scenario& scenario) {
        scenario.inputs = waiting_.inputs;
        scenario.replays = waiting_.replays;
        scenario.edits = edits;
    };
    session_.playback().change(apply, this, [this, document](const QString& objection) {
        if (document != session_.document() || session_.engine().state() != ReplayEngine::State::ready) {
            return;
        }
        QStringList texts;
        std::ranges::transform(std::exchange(waiting_.what_ifs, {}), std::back_inserter(texts), what_if_text);
        if (!objection.isEmpty()) {
            Q_EMIT session_.failed("This capture cannot take " + texts.join(", and ") + ": " + objection +
                                   ".");
        }
    });
}

}  // namespace graphstep
