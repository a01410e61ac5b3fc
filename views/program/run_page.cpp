#include "views/program/run_page.h"

#include <spdlog/fmt/fmt.h>

#include <QAction>
#include <QPushButton>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/focus/panel_cycle.h"
#include "views/notice/marks.h"
#include "views/program/output_plot.h"
#include "views/program/program_timeline.h"
#include "views/program/run_list.h"
#include "views/run/coverage_tree.h"
#include "views/run/run_console.h"
#include "views/theme/elided.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

void show_while_enabled(QPushButton* button, QAction* action) {
    button->setToolTip(action->toolTip());
    QObject::connect(button, &QPushButton::clicked, action, &QAction::trigger);
    QObject::connect(action, &QAction::enabledChanged, button, &QWidget::setVisible);
}

}  // namespace

RunPage::RunPage(ProgramRun& run)
    : run_(run),
      header_(new QFrame),
      command_(new ElidedLabel("heading")),
      state_(paragraph()),
      made_up_(made_up_mark("run_made_up")),
      emulated_(emulation_mark("run_emulated")),
      ranks_(push_button("Ranks' Timeline", "secondary")),
      memory_(push_button("Memory", "secondary")),
      keep_(push_button("Keep the Next Replay", "secondary")),
      stop_(push_button({}, "secondary")),
      again_(push_button({}, "secondary")),
      list_(new RunList(run, activity_)),
      console_(new RunConsole(run)) {
    state_->setObjectName("run_state");
    stop_->setObjectName("stop_button");
    stop_->setToolTip("Stop the program and all that it started  Ctrl+F2");
    again_->setToolTip("Run the program again  Ctrl+R");
    QVBoxLayout* words = column(nullptr, 0, 2);
    words->addWidget(command_);
    words->addWidget(state_);
    QHBoxLayout* parts = row(header_, 10, 10);
    parts->addLayout(words, 1);
    parts->addWidget(made_up_, 0, Qt::AlignVCenter);
    parts->addWidget(emulated_, 0, Qt::AlignVCenter);
    parts->addWidget(ranks_);
    parts->addWidget(memory_);
    parts->addWidget(keep_);
    parts->addWidget(stop_);
    parts->addWidget(again_);

    auto* halves = new QSplitter(Qt::Vertical);
    halves->addWidget(list_);
    halves->addWidget(build_activity());
    auto* coverage = new CoverageTree(run);
    connect(coverage, &CoverageTree::capture_chosen, list_,
            [this](int capture) { Q_EMIT list_->capture_chosen(capture, no_id); });
    connect(coverage, &CoverageTree::failed, list_, &RunList::failed);
    halves->addWidget(coverage);
    halves->addWidget(console_);
    halves->setChildrenCollapsible(false);
    halves->setSizes({5500, 4500, 3500, 2500});
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addWidget(header_);
    layout->addWidget(halves, 1);
    setFocusProxy(list_);

    connect(stop_, &QPushButton::clicked, &run, &ProgramRun::stop);
    connect(again_, &QPushButton::clicked, this, &RunPage::again_requested);
    connect(&run, &ProgramRun::state_changed, this, &RunPage::refresh);
}

// They refer to the activity, so they go first.
RunPage::~RunPage() {
    qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
}

QWidget* RunPage::build_activity() {
    auto* area = new QWidget;
    auto* timeline = new ProgramTimeline(run_, activity_);
    auto* plot = new OutputPlot(run_, activity_);
    QVBoxLayout* layout = column(scrolling_content(area), 0, 1);
    layout->addWidget(timeline);
    layout->addWidget(plot, 1);
    mark_as_panel(timeline);
    mark_as_panel(plot);
    connect(list_, &RunList::current_changed, area, [this, area, timeline, plot] {
        timeline->set_capture(list_->chosen_capture());
        plot->set_capture(list_->chosen_capture());
        area->setVisible(!run_.report().logs.empty());
    });
    connect(timeline, &ProgramTimeline::row_chosen, list_, &RunList::select);
    connect(timeline, &ProgramTimeline::replay_chosen, list_,
            [this](int capture, std::int64_t replay) { Q_EMIT list_->replay_chosen(capture, replay, 0); });
    connect(plot, &OutputPlot::replay_chosen, list_, &RunList::replay_chosen);
    return area;
}

void RunPage::offer_keeping(QAction* action) {
    keep_->setObjectName("keep_button");
    show_while_enabled(keep_, action);
}

void RunPage::offer_memory(QAction* action) {
    memory_->setObjectName("memory_button");
    show_while_enabled(memory_, action);
}

std::filesystem::path RunPage::chosen_log() const {
    return activity_.log_of(list_->chosen_capture());
}

void RunPage::offer_ranks(QAction* action) {
    ranks_->setObjectName("ranks_button");
    show_while_enabled(ranks_, action);
}

void RunPage::refresh() {
    const RunReport& report = run_.report();
    const bool succeeded = report.ending == "exited with status 0";
    const bool failed =
        !succeeded && report.ending != "was interrupted" && (run_.launch() || !report.ending.empty());
    const auto non_finite = std::ranges::count_if(report.captures, [](const ReportedCapture& capture) {
        return non_finite_replay(capture.findings) != nullptr;
    });
    restyle(
        header_, "tone",
        run_.running()                                          ? "plain"
        : failed || report.verdict() == Verdict::not_replayable ? "bad"
        : succeeded && !report.captures.empty() && report.verdict() == Verdict::replayable && non_finite == 0
            ? "good"
            : "caution");
    command_->setText(run_.command_text());
    command_->setToolTip(tooltip(run_.command_text() + "\nin " + qt(report.folder)));
    const auto bad = std::ranges::count_if(report.captures, [](const ReportedCapture& capture) {
        return capture.verdict != Verdict::replayable;
    });
    state_->setText(
        run_.state_text() + ". " +
        qt(report.captures.empty()
               ? ""
               : fmt::format("{} in {}{}{}.", count_text(std::ssize(report.captures), "capture"),
                             run_.other_nodes().empty()
                                 ? run_.folder().filename().string()
                                 : fmt::format("the folders of {} nodes", run_.other_nodes().size() + 1),
                             bad > 0 ? fmt::format(", {} not replayable", bad) : "",
                             non_finite > 0 ? fmt::format(", {} with NaN or infinity", non_finite) : "")));
    state_->setToolTip(tooltip(qt_path(run_.folder())));
    made_up_->setVisible(std::ranges::any_of(report.captures, [](const ReportedCapture& capture) {
        const Json::json_pointer peers("/job/peers");
        return capture.result.contains(peers) && capture.result[peers] == "imitated";
    }));
    emulated_->setVisible(report.emulated);
    stop_->setText(run_.stopping() ? "Kill" : "Stop");
    stop_->setVisible(run_.running());
    again_->setText(run_.launch() ? "Run Again" : "Run Again…");
    console_->setVisible(run_.launch().has_value());
    // The input line drops the focus when it is disabled.
    if (isVisible() && window()->focusWidget() == nullptr) {
        list_->setFocus();
    }
}

}  // namespace graphstep
