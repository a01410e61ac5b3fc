#include "views/replay_bar/reference_chooser.h"

#include "core/trace/describe.h"
#include "views/notice/file_chooser.h"
#include "views/theme/widgets.h"

namespace graphstep {

ReferenceChooser::ReferenceChooser(Session& session) : session_(session) {
    setObjectName("reference_choice");
    connect(&session, &Session::comparison_changed, this, [this] {
        if (const ComparisonPtr& comparison = session_.comparison();
            comparison && !comparison->within_capture()) {
            change([&](Scenario& scenario) {
                scenario.reference = ReferenceKind::file;
                scenario.reference_file = comparison->other->file;
                ++scenario.reference_revision;
            });
        }
        refresh();
    });
    connect(&session.playback(), &Playback::scenario_changed, this, &ReferenceChooser::refresh);
    connect(&session.inspection(), &Inspection::held_changed, this, &ReferenceChooser::refresh);
    connect(this, &QComboBox::activated, this, [this](int index) {
        // Choosing lists the choices anew.
        if (const std::function<void()> choose = choices_.at(index)) {
            session_.inspection().release();
            choose();
            refresh();
        }
    });
}

void ReferenceChooser::add(const QString& text, bool is_chosen, std::function<void()> choose) {
    addItem(text);
    choices_.push_back(std::move(choose));
    if (is_chosen) {
        setCurrentIndex(count() - 1);
    }
}

void ReferenceChooser::change(const std::function<void(Scenario&)>& alter) {
    session_.playback().change(alter, this, [this](const QString& objection) {
        Q_EMIT answered(objection);
        // The ops of a file are compared even so, and the tensors must not stay with another reference.
        if (const ComparisonPtr& ops = session_.comparison();
            !objection.isEmpty() && ops && !ops->within_capture() &&
            session_.playback().scenario().reference_file != ops->other->file) {
            session_.playback().change([](Scenario& scenario) { scenario.reference = ReferenceKind::none; },
                                       this);
        }
        refresh();
    });
}

// Of several entries that fit, the last is shown.
void ReferenceChooser::refresh() {
    clear();
    choices_.clear();
    if (!session_.document()) {
        return;
    }
    const Scenario& scenario = session_.playback().scenario();
    const Capture& capture = session_.document()->capture;
    const auto add_kind = [&](const QString& text, ReferenceKind kind, std::int64_t replay) {
        add(text, scenario.reference == kind && (replay == 0 || scenario.reference_replay == replay),
            [this, kind, replay] {
                change([&](Scenario& changed) {
                    changed.reference = kind;
                    changed.reference_replay = replay;
                });
            });
    };
    add("none", true, [this] {
        session_.compare_with_run(no_id);
        change([](Scenario& changed) { changed.reference = ReferenceKind::none; });
    });
    add_runs();
    if (capture.symbols.has_kernels()) {
        add_kind("this, with eager ops", ReferenceKind::eager, 0);
    }
    add_kind("this, without what-ifs", ReferenceKind::unedited, 0);
    for (const KeptReplay& kept : capture.kept_replays) {
        add_kind(qt(fmt::format("replay {} ({})", kept.number, reason_text(kept.reason))),
                 ReferenceKind::replay, kept.number);
    }
    // It may have been kept after the file was read.
    if (scenario.reference == ReferenceKind::replay &&
        capture.kept_replay(scenario.reference_replay) == nullptr) {
        add(QString("replay %1").arg(scenario.reference_replay), true, {});
    }
    add_files();
    if (const std::optional<Inspection::Held>& held = session_.inspection().held()) {
        add("held: " + held->name, true, {});
    }
}

void ReferenceChooser::add_runs() {
    const Scenario& scenario = session_.playback().scenario();
    const Capture& capture = session_.document()->capture;
    const ComparisonPtr& comparison = session_.comparison();
    for (int run = 0; run < std::ssize(capture.runs); ++run) {
        if (run != capture.main_run) {
            add(qt(run_name(capture, run)),
                comparison && comparison->within_capture() && comparison->diff.right.index == run,
                [this, run] { session_.make_run_the_reference(run); });
        }
    }
    if (capture.main_run + 1 < std::ssize(capture.runs)) {
        add("the model's own calls", scenario.reference == ReferenceKind::model && scenario.inputs.in_turn,
            [this, &capture] {
                change([&](Scenario& changed) {
                    changed.inputs = {};
                    compare_with_model(changed, capture);
                });
            });
    }
}

void ReferenceChooser::add_files() {
    const ComparisonPtr& comparison = session_.comparison();
    const bool is_file = comparison && !comparison->within_capture();
    const bool is_previous = is_file && comparison->other->file == session_.previous_capture();
    if (!session_.previous_capture().empty()) {
        add("the previous capture", is_previous, [this] { session_.compare_with_previous_capture(); });
    }
    if (is_file && !is_previous) {
        add(qt(comparison->other_name()), true,
            [this, file = qt_path(comparison->other->file)] { session_.compare_with_file(file); });
    }
    add("another capture…", false, [this] { choose_file_to_compare(session_, window()); });
}

void choose_file_to_compare(Session& session, QWidget* parent) {
    choose_file(parent, "Compare With", "Captures (*.gstep);;All files (*)", {},
                [&session](const QString& path) { session.compare_with_file(path); });
}

}  // namespace graphstep
