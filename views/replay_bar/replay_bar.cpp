#include "views/replay_bar/replay_bar.h"

#include <QCollator>
#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QPushButton>
#include <QSpinBox>
#include <QToolButton>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/inspector/tensor_commands.h"
#include "views/notice/file_chooser.h"
#include "views/replay_bar/reference_chooser.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

/// Beside the runs' own numbers.
enum InputEntry {
    captured_inputs = no_id,
    calls_in_turn = -2,
    chosen_files = -3,
    other_files = -4,
    kept_in_turn = -5
};

/// The kept replays' entries count down from here.
constexpr int first_kept_entry = -10;

const KeptReplay* kept_replay_at(const Capture& capture, int entry) {
    return entry <= first_kept_entry ? &capture.kept_replays.at(first_kept_entry - entry) : nullptr;
}

/// Adds them to the list, and returns the entry of `chosen`. That may have been kept after the file was read.
int list_kept_replays(QComboBox& list, const Capture& capture, std::int64_t chosen) {
    int found = chosen_files;
    for (int entry = first_kept_entry; const KeptReplay& kept : capture.kept_replays) {
        list.addItem(qt(fmt::format("replay {} ({})", kept.number, reason_text(kept.reason))), entry);
        found = kept.number == chosen ? entry : found;
        --entry;
    }
    if (chosen > 0 && found == chosen_files) {
        list.addItem(QString("replay %1").arg(chosen), found);
    }
    return found;
}

QString file_name(const std::string& path) {
    return qt_path(std::filesystem::path(path).filename());
}

}  // namespace

ReplayBar::ReplayBar(Session& session)
    : session_(session),
      inputs_(new QComboBox),
      replay_(new QSpinBox),
      replays_(new QSpinBox),
      replay_name_(plain_label({}, "heading")),
      reference_(new ReferenceChooser(session)),
      tolerance_(new QLineEdit),
      problem_(paragraph("error")),
      what_ifs_(plain_label({}, "heading")),
      what_if_mark_(build_what_if_mark()) {
    setProperty("tone", "bar");
    inputs_->setObjectName("inputs_choice");
    replay_->setObjectName("replay");
    replays_->setObjectName("replays");
    replays_->setToolTip("Each replay starts from the state that the last one left, as a CUDA graph's does.");
    tolerance_->setObjectName("mismatch_tolerance");
    tolerance_->setPlaceholderText("by dtype");
    tolerance_->setToolTip(
        "The error that counts, for First Mismatch and in Compare, as a fraction of the reference tensor's "
        "largest magnitude.");
    tolerance_->setFixedWidth(72);
    problem_->setObjectName("replay_problem");
    QHBoxLayout* layout = row(this, 4, 6);
    for (const auto& [label, field] :
         std::initializer_list<std::pair<const char*, QWidget*>>{{" Inputs", inputs_},
                                                                 {"  Replay", replay_},
                                                                 {"of", replays_},
                                                                 {"  Reference", reference_},
                                                                 {"  Tolerance", tolerance_}}) {
        layout->addWidget(plain_label(label, "muted"));
        layout->addWidget(field);
    }
    replay_name_->setObjectName("replay_name");
    layout->insertWidget(layout->indexOf(replays_) + 1, replay_name_);
    layout->addWidget(problem_, 1000);
    layout->addStretch(1);
    layout->addWidget(what_if_mark_);
    for (QSpinBox* number : {replay_, replays_}) {
        number->setKeyboardTracking(false);
    }
    for (QComboBox* choice : std::initializer_list<QComboBox*>{inputs_, reference_}) {
        choice->setSizeAdjustPolicy(QComboBox::AdjustToContents);
        choice->setMaximumWidth(230);
    }

    Playback& playback = session.playback();
    connect(&playback, &Playback::scenario_changed, this, &ReplayBar::refresh);
    connect(&playback, &Playback::replay_changed, this, &ReplayBar::refresh);
    connect(&session, &Session::document_changed, this, [this] { show_problem(tolerance_, {}); });
    connect(inputs_, &QComboBox::activated, this, [this] { choose_inputs(inputs_->currentData().toInt()); });
    connect(reference_, &ReferenceChooser::answered, this,
            [this](const QString& objection) { show_problem(reference_, objection); });
    connect(replay_, &QSpinBox::valueChanged, this,
            [&playback](int replay) { playback.set_replay(replay - 1); });
    connect(replays_, &QSpinBox::valueChanged, this,
            [this](int count) { change(replays_, [&](Scenario& scenario) { scenario.replays = count; }); });
    connect(tolerance_, &QLineEdit::textChanged, this, &ReplayBar::read_tolerance);
}

QWidget* ReplayBar::build_what_if_mark() {
    auto* mark = new QFrame;
    mark->setProperty("tone", "what_if");
    what_ifs_->setObjectName("what_ifs");
    auto* undo = new QPushButton("Undo");
    QHBoxLayout* layout = row(mark, 0, 8);
    layout->setContentsMargins(8, 0, 0, 0);
    layout->addWidget(what_ifs_);
    layout->addWidget(undo);
    connect(undo, &QPushButton::clicked, this, [this] { undo_what_if(session_); });
    return mark;
}

void ReplayBar::refresh() {
    if (!session_.document()) {
        return;
    }
    const Scenario& scenario = session_.playback().scenario();
    const Capture& capture = session_.document()->capture;
    list_inputs();
    const QSignalBlocker quiet_replay(replay_);
    const QSignalBlocker quiet_replays(replays_);
    replays_->setRange(
        1, scenario.inputs.in_turn ? static_cast<int>(capture.runs.size()) - capture.main_run : most_replays);
    replays_->setValue(scenario.replays);
    replay_->setRange(1, scenario.replays);
    replay_->setValue(session_.playback().replay() + 1);
    replay_name_->setText(qt("the program's " + replay_name(scenario, session_.playback().replay())));
    replay_name_->setVisible(scenario.inputs.kept_replays.size() > 1);
    QStringList edits;
    for (const Edit& edit : scenario.edits) {
        edits.append(edit_text(*session_.document(), scenario, edit));
    }
    what_ifs_->setText(qt(count_text(edits.size(), "what-if")));
    what_if_mark_->setToolTip(tooltip(edits.join('\n')));
    what_if_mark_->setVisible(!edits.isEmpty());
}

void ReplayBar::list_inputs() {
    const InputChoice& chosen = session_.playback().scenario().inputs;
    const Capture& capture = session_.document()->capture;
    inputs_->clear();
    inputs_->addItem("as captured", captured_inputs);
    for (int run = capture.main_run + 1; run < std::ssize(capture.runs); ++run) {
        inputs_->addItem(qt(run_name(capture, run)), run);
    }
    if (inputs_->count() > 1) {
        inputs_->addItem("each call's in turn", calls_in_turn);
    }
    const int kept = list_kept_replays(*inputs_, capture,
                                       chosen.kept_replays.size() == 1 ? chosen.kept_replays.front() : 0);
    if (capture.kept_replays.size() > 1) {
        inputs_->addItem("each kept replay in turn", kept_in_turn);
    }
    if (!chosen.files.empty()) {
        inputs_->addItem(file_name(chosen.files.front()) + (chosen.files.size() > 1 ? ", …" : ""),
                         chosen_files);
    }
    inputs_->addItem("from a file…", other_files);
    inputs_->setCurrentIndex(inputs_->findData(chosen.in_turn                   ? calls_in_turn
                                               : chosen.kept_replays.size() > 1 ? kept_in_turn
                                               : !chosen.kept_replays.empty()   ? kept
                                               : chosen.files.empty()           ? chosen.run
                                                                                : chosen_files));
}

void ReplayBar::choose_inputs(int choice) {
    if (choice == other_files) {
        refresh();
        choose_input_files();
        return;
    }
    const Capture& capture = session_.document()->capture;
    change(inputs_, [&](Scenario& scenario) {
        if (choice == chosen_files) {
            ++scenario.inputs.revision;
        } else if (choice == calls_in_turn) {
            take_calls_in_turn(scenario, capture);
        } else if (choice == kept_in_turn) {
            take_kept_replays_in_turn(scenario, capture);
        } else {
            const KeptReplay* const kept = kept_replay_at(capture, choice);
            scenario.replays = scenario.inputs.kept_replays.size() > 1 ? 1 : scenario.replays;
            scenario.inputs =
                kept != nullptr ? InputChoice{.kept_replays = {kept->number}} : InputChoice{.run = choice};
        }
        // On the captured inputs the model's ops are the replay's, and agreeing with them would prove
        // nothing.
        if (choice == captured_inputs && scenario.reference == ReferenceKind::model) {
            scenario.reference = ReferenceKind::none;
        }
    });
}

void ReplayBar::choose_input_files() {
    QFileDialog* dialog = file_dialog(
        this, "Inputs: One .safetensors File, or a .npy File for Each, in the Order of Their Names",
        "Arrays (*.safetensors *.npy);;All files (*)");
    dialog->setFileMode(QFileDialog::ExistingFiles);
    connect(dialog, &QFileDialog::filesSelected, this, [this](QStringList paths) {
        QCollator by_number(QLocale::English);
        by_number.setNumericMode(true);
        std::ranges::sort(paths, by_number);
        change(inputs_, [&](Scenario& scenario) {
            scenario.inputs = {.revision = scenario.inputs.revision + 1};
            std::ranges::transform(paths, std::back_inserter(scenario.inputs.files), native_path);
            if (scenario.reference == ReferenceKind::model) {
                scenario.reference = ReferenceKind::none;
            }
        });
    });
    dialog->open();
}

void ReplayBar::add_button(QAction* action) {
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    button->setProperty("role", "layout");
    layout()->addWidget(button);
}

void ReplayBar::read_tolerance() {
    const std::string text = tolerance_->text().trimmed().toStdString();
    const std::optional<double> value = parse_real(text);
    const bool valid = value >= 0 && std::isfinite(*value);
    session_.set_tolerance(valid ? value : std::nullopt);
    show_problem(tolerance_,
                 valid || text.empty()
                     ? ""
                     : "a tolerance is a number from 0 up, such as 1e-4; each dtype's own is used");
}

void ReplayBar::change(QWidget* field, const std::function<void(Scenario&)>& alter) {
    session_.playback().change(alter, this, [this, field](const QString& objection) {
        show_problem(field, objection);
        refresh();
    });
}

void ReplayBar::show_problem(QWidget* field, const QString& text) {
    auto* line = static_cast<QBoxLayout*>(layout());
    line->removeWidget(problem_);
    line->insertWidget(line->indexOf(field) + 1, problem_, 1000);
    problem_->setText(text.isEmpty() ? text : sentence(text));
    problem_->setVisible(!text.isEmpty());
}

}  // namespace graphstep
