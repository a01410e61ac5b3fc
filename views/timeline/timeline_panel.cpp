#include "views/timeline/timeline_panel.h"

#include <QCheckBox>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMenu>
#include <QSplitter>
#include <QTabWidget>
#include <QToolButton>

#include "core/base/text.h"
#include "core/report/trace_report.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"
#include "views/timeline/lane_commands.h"
#include "views/timeline/selection_panel.h"
#include "views/timeline/timeline_view.h"

namespace graphstep {
namespace {

/// A tab whose table is worked out on another thread, and that is hidden while there is none.
void add_derived_tab(QTabWidget* tabs, TablePanel* panel, const QString& title, TimelineState& state,
                     std::optional<Table> (*derive)(const std::vector<Subject>&)) {
    const int index = tabs->addTab(panel, title);
    QObject::connect(&state, &TimelineState::subjects_changed, panel,
                     [=, &state, newest = std::make_shared<int>()] {
                         tabs->setTabVisible(index, false);
                         const auto take = [=, number = ++*newest](std::optional<Table> table) {
                             if (table && number == *newest) {
                                 tabs->setTabVisible(index, true);
                                 panel->resize(tabs->size());
                                 panel->show_table(std::move(*table));
                             }
                         };
                         if (!state.subjects().empty()) {
                             in_background(
                                 panel, [derive, subjects = state.subjects()] { return derive(subjects); },
                                 take, [take](const QString& error) { take(Table{error.toStdString()}); });
                         }
                     });
}

std::optional<Table> streams_of(const std::vector<Subject>& subjects) {
    Table all = stream_table(*subjects.front().timeline);
    if (subjects.size() > 1) {
        all.title = "Streams of " + subjects.front().timeline->title;
    }
    return all.rows.empty() ? std::nullopt : std::optional(std::move(all));
}

}  // namespace

TimelinePanel::TimelinePanel(TimelineState& state, Room room)
    : state_(state),
      view_(new TimelineView(state)),
      search_(new QLineEdit),
      match_count_(plain_label({}, "muted")) {
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addLayout(build_bar());
    if (room == Room::dock) {
        layout->addWidget(view_, 1);
    } else {
        auto* splitter = new QSplitter(Qt::Vertical);
        splitter->addWidget(view_);
        splitter->addWidget(build_tables());
        splitter->setCollapsible(0, false);
        splitter->setSizes({700, 300});
        layout->addWidget(splitter, 1);
    }
    setFocusProxy(view_);

    connect(search_, &QLineEdit::textChanged, this,
            [this](const QString& text) { state_.search(text.trimmed().toStdString()); });
    connect(&state, &TimelineState::matches_changed, search_, [this] {
        // Another panel may show the same state.
        if (!search_->hasFocus()) {
            const QSignalBlocker quiet(search_);
            search_->setText(QString::fromStdString(state_.searched()));
        }
    });

    connect(&state, &TimelineState::matches_changed, this, &TimelinePanel::tell_matches);
    connect(&state, &TimelineState::selection_changed, this, &TimelinePanel::tell_matches);
}

QLayout* TimelinePanel::build_bar() {
    search_->setObjectName("timeline_search");
    search_->setPlaceholderText("Search  /");
    search_->setClearButtonEnabled(true);
    search_->setMaximumWidth(360);
    match_count_->setObjectName("timeline_matches");
    QHBoxLayout* bar = row(nullptr, 4, 8);
    bar->addWidget(search_, 2);
    bar->addWidget(match_count_, 1);
    for (const auto& [text, help, field] :
         {std::tuple("Arrows", "Launches and waits, where there are few enough to tell apart",
                     &TimelineChoices::arrows),
          std::tuple("Critical", "Underline the critical path in red", &TimelineChoices::critical_path),
          std::tuple("Idle", "A lane of the gaps in which no work runs", &TimelineChoices::idle),
          std::tuple("Pack", "Near-empty streams share a lane, and so do near-empty threads",
                     &TimelineChoices::pack)}) {
        auto* box = new QCheckBox(text);
        box->setObjectName("timeline_" + QString(text).toLower());
        box->setToolTip(help);
        box->setFocusPolicy(Qt::TabFocus);
        bar->addWidget(box);
        connect(box, &QCheckBox::clicked, this, [this, field](bool on) {
            state_.change([&](TimelineChoices& choices) { choices.*field = on; });
        });
        connect(&state_, &TimelineState::arranged, box,
                [this, box, field] { box->setChecked(state_.arrangement().choices.*field); });
    }
    auto* lanes = new QToolButton;
    lanes->setObjectName("timeline_lanes");
    lanes->setText("Lanes");
    lanes->setPopupMode(QToolButton::InstantPopup);
    lanes->setMenu(new QMenu(lanes));
    connect(lanes->menu(), &QMenu::aboutToShow, this, [this, menu = lanes->menu()] {
        menu->clear();
        if (state_.subjects().size() > 1) {
            menu->addAction("Close the &Second File", this,
                            [this] { state_.replace({state_.subjects().front()}); });
        }
        add_lane_list(*menu, state_);
    });
    bar->addWidget(lanes);
    return bar;
}

QWidget* TimelinePanel::build_tables() {
    auto* tabs = new QTabWidget;
    tabs->setObjectName("timeline_tables");
    tabs->addTab(new SelectionPanel(state_), "Selection");
    add_derived_tab(tabs, new TablePanel("trace_streams"), "Streams", state_, streams_of);
    auto* diff = new TablePanel("kernel_diff");
    add_derived_tab(tabs, diff, "Diff", state_, [](const std::vector<Subject>& subjects) {
        return subjects.size() > 1 ? ExportJob{subjects}.diff_table() : std::nullopt;
    });
    connect(diff, &TablePanel::row_chosen, this,
            [this](const QString& /*title*/, const QString& name) { state_.find(name); });
    connect(&state_, &TimelineState::selection_changed, tabs, [this, tabs] {
        if (state_.range() || (state_.pick() && view_->hasFocus())) {
            tabs->setCurrentIndex(0);
        }
    });
    return tabs;
}

// These come up from the search field or the view, neither of which takes them.
void TimelinePanel::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Slash) {
        start_search();
    } else if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
        state_.step_match(event->modifiers().testFlag(Qt::ShiftModifier) ? -1 : 1);
        view_->setFocus();
    } else {
        QWidget::keyPressEvent(event);
    }
}

void TimelinePanel::add_button(QAction* action) {
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    layout()->itemAt(0)->layout()->addWidget(button);
}

void TimelinePanel::start_search() {
    search_->setFocus();
    search_->selectAll();
}

void TimelinePanel::tell_matches() {
    const Matches* matches = state_.matches();
    match_count_->setText(matches == nullptr ? QString()
                          : state_.match_index() < 0
                              ? qt(count_text(std::ssize(matches->picks), "match", "matches"))
                              : qt(grouped_digits(state_.match_index() + 1) + " of " +
                                   grouped_digits(std::ssize(matches->picks))));
}

}  // namespace graphstep
