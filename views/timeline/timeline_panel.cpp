#include "views/timeline/timeline_panel.h"

#include <QCheckBox>
#include <QLineEdit>
#include <QMenu>
#include <QSplitter>
#include <QTabWidget>
#include <QToolButton>

#include "core/base/text.h"
#include "core/export/rank_report.h"
#include "core/export/trace_report.h"
#include "views/focus/panel_cycle.h"
#include "views/keys/view_keys.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"
#include "views/timeline/lane_commands.h"
#include "views/timeline/rank_pair_chooser.h"
#include "views/timeline/rank_places.h"
#include "views/timeline/selection_panel.h"
#include "views/timeline/straggler_bar.h"
#include "views/timeline/timeline_view.h"

namespace graphstep {
namespace {

using DeriveTable = std::optional<Table> (*)(const ExportJob&);

/// A tab whose table is worked out on another thread, and that is hidden while there is none. `page` is the
/// panel, or holds it. Returns what works it out again.
std::function<void()> add_derived_tab(QTabWidget* tabs, QWidget* page, TablePanel* panel,
                                      const QString& title, TimelineState& state, DeriveTable derive) {
    const int index = tabs->addTab(page, title);
    auto refresh = [=, &state, newest = std::make_shared<int>()] {
        const auto take = [=, number = ++*newest](std::optional<Table> table) {
            if (table && number == *newest) {
                tabs->setTabVisible(index, true);
                if (!panel->isVisible()) {
                    panel->resize(tabs->size());
                }
                panel->show_table(std::move(*table));
            }
        };
        if (!state.opened_files().empty()) {
            const ExportJob whole{.opened_files = state.opened_files(),
                                  .compared = state.export_job().compared};
            in_background(
                panel, [derive, whole] { return derive(whole); }, take,
                [take](const QString& error) { take(Table{error.toStdString()}); });
        }
    };
    QObject::connect(&state, &TimelineState::files_changed, panel, [=] {
        tabs->setTabVisible(index, false);
        refresh();
    });
    return refresh;
}

std::optional<Table> streams_of(const ExportJob& job) {
    const std::vector<OpenedFile>& opened_files = job.opened_files;
    Table all = stream_table(*opened_files.front().timeline);
    if (job.stack() != nullptr) {
        all.rows.clear();
        all.notes.clear();
        for (const OpenedFile& rank : opened_files) {
            for (Table::Row& row : stream_table(*rank.timeline).rows) {
                row.cells.front().text.insert(0, rank.timeline->title + ", ");
                all.rows.push_back(std::move(row));
            }
        }
    } else if (opened_files.size() > 1) {
        all.title = "Streams of " + opened_files.front().timeline->title;
    }
    return all.rows.empty() ? std::nullopt : std::optional(std::move(all));
}

void add_rank_tabs(QTabWidget* tabs, TimelineState& state) {
    auto* ranks = new TablePanel("ranks");
    const int index = tabs->addTab(ranks, "Ranks");
    QObject::connect(&state, &TimelineState::files_changed, ranks, [=, &state] {
        tabs->setTabVisible(index, state.stack() != nullptr);
        tabs->setCurrentIndex(state.stack() != nullptr ? index : 0);
        ranks->resize(tabs->size());
        ranks->show_table(state.stack() != nullptr ? rank_table(*state.stack()) : Table());
    });
    QObject::connect(ranks, &TablePanel::row_chosen, &state, [&state](const QString& title) {
        const auto rank = std::ranges::find(state.opened_files(), title, [](const OpenedFile& opened_file) {
            return qt(opened_file.timeline->title);
        });
        go_to_rank(state, static_cast<int>(rank - state.opened_files().begin()));
    });
    auto* collectives = new TablePanel("collectives");
    add_derived_tab(tabs, collectives, collectives, "Collectives", state, [](const ExportJob& job) {
        return job.stack() != nullptr && !job.stack()->alignment.collectives.empty()
                   ? std::optional(collective_table(*job.stack()))
                   : std::nullopt;
    });
    QObject::connect(collectives, &TablePanel::row_chosen, &state,
                     [&state](const QString& number) { go_to_collective(state, number.toInt() - 1); });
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
        layout->insertWidget(0, straggler_ = new StragglerBar(state));
        splitter->addWidget(view_);
        splitter->addWidget(build_tables());
        mark_as_panel(view_);
        mark_as_panel(splitter->widget(1));
        splitter->setCollapsible(0, false);
        splitter->setSizes({700, 300});
        layout->addWidget(splitter, 1);
    }
    setFocusProxy(view_);
    add_keys();

    connect(search_, &QLineEdit::textChanged, this,
            [this](const QString& text) { state_.search(text.trimmed().toStdString()); });
    connect(&state, &TimelineState::matches_changed, search_, [this] {
        // Another panel may show the same state.
        if (!search_->hasFocus() || (state_.searched().empty() && !search_->text().trimmed().isEmpty())) {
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
         {std::tuple("Arrows", "Launches and waits. Where they crowd, only some are drawn",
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
        if (state_.opened_files().size() > 1 && state_.stack() == nullptr) {
            menu->addAction("Close the &Second File", this,
                            [this] { state_.replace({state_.opened_files().front()}); });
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
    add_rank_tabs(tabs, state_);
    auto* streams = new TablePanel("trace_streams");
    add_derived_tab(tabs, streams, streams, "Streams", state_, streams_of);
    auto* diff = new TablePanel("kernel_diff");
    auto* diff_page = new QWidget;
    QVBoxLayout* diff_parts = column(diff_page, 0, 0);
    diff_parts->addWidget(new RankPairChooser(state_));
    diff_parts->addWidget(diff, 1);
    connect(&state_, &TimelineState::compared_changed, diff,
            add_derived_tab(tabs, diff_page, diff, "Diff", state_, [](const ExportJob& job) {
                return job.opened_files.size() > 1 ? job.diff_table() : std::nullopt;
            }));
    auto* times = new TablePanel("op_times");
    connect(&state_, &TimelineState::compared_changed, times,
            add_derived_tab(tabs, times, times, "Diff of Times", state_,
                            [](const ExportJob& job) { return job.op_time_table(); }));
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
void TimelinePanel::add_keys() {
    const auto step = [this](int direction) {
        state_.step_match(direction);
        view_->setFocus();
    };
    auto* keys = new ViewKeys(this, "Timeline");
    keys->add({Qt::Key_Slash}, "Search names and arguments", [this] { start_search(); });
    keys->add({Qt::Key_Return}, "Go to the next match", std::bind_front(step, 1));
    keys->add({Qt::SHIFT | Qt::Key_Return}, "Go to the previous match", std::bind_front(step, -1));
}

void TimelinePanel::add_button(QAction* action) {
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    layout()->itemAt(straggler_ == nullptr ? 0 : 1)->layout()->addWidget(button);
}

void TimelinePanel::add_way_back(QAction* action) {
    straggler_->add_button(action);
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
