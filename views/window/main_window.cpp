#include "views/window/main_window.h"

#include <QApplication>
#include <QDragEnterEvent>
#include <QFileDialog>
#include <QFileInfo>
#include <QMimeData>
#include <QProgressBar>
#include <QPushButton>
#include <QStackedWidget>
#include <QStatusBar>

#include <array>

#include "core/base/text.h"
#include "core/report/rank_report.h"
#include "views/capture/capture_dialog.h"
#include "views/focus/focus_ring.h"
#include "views/focus/panel_cycle.h"
#include "views/graph/dump_page.h"
#include "views/host/connect_dialog.h"
#include "views/notice/notice_bar.h"
#include "views/notice/prompt_dialog.h"
#include "views/notice/verdict_banner.h"
#include "views/replay_bar/replay_bar.h"
#include "views/run/run_page.h"
#include "views/start/start_page.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

/// None if any is no local file.
QStringList dropped_files(const QMimeData* data) {
    QStringList paths;
    std::ranges::transform(data->urls(), std::back_inserter(paths), &QUrl::toLocalFile);
    return paths.contains(QString()) ? QStringList() : paths;
}

}  // namespace

MainWindow::MainWindow(EngineSettings engine_settings) {
    session_.engine().settings = std::move(engine_settings);
    setAcceptDrops(true);
    notice_ = new NoticeBar;
    start_page_ = new StartPage;
    workspace_ = new Workspace(session_);
    pages_ = new QStackedWidget;
    pages_->setObjectName("pages");
    pages_->addWidget(start_page_);
    pages_->addWidget(workspace_);
    pages_->addWidget(trace_page_ = new TimelinePanel(trace_, TimelinePanel::Room::page));
    pages_->addWidget(expanded_page_ = new TimelinePanel(workspace_->timeline(), TimelinePanel::Room::page));
    pages_->addWidget(dump_page_ = new DumpPage);
    pages_->addWidget(run_page_ = new RunPage(run_));
    setCentralWidget(new QWidget);
    QVBoxLayout* layout = column(centralWidget(), 0, 0);
    layout->addWidget(notice_);
    layout->addWidget(banner_ = new VerdictBanner(session_));
    layout->addWidget(replay_bar_ = new ReplayBar(session_));
    layout->addWidget(pages_, 1);
    mark_as_panel(notice_);
    mark_as_panel(replay_bar_);
    outline_focused_views(this);
    build_log_dock();
    build_actions();
    build_status_bar();
    connect_run();

    connect(start_page_, &StartPage::capture_requested, this, [this] { capture({}, false); });
    connect(start_page_, &StartPage::launch_requested, this, [this] { ask_for_launch(); });
    connect(start_page_, &StartPage::open_requested, this, &MainWindow::choose_file_to_open);
    connect(start_page_, &StartPage::sample_chosen, this,
            [this](const CheckOptions& options) { capture(options, true); });
    connect(start_page_, &StartPage::file_chosen, this, [this](const QString& path) { open_file(path); });
    connect(&session_, &Session::document_changed, this, &MainWindow::follow_document);
    connect(&dump_page_->session(), &Session::document_changed, this, &MainWindow::follow_document);
    connect(&trace_, &TimelineState::subjects_changed, this, &MainWindow::follow_document);
    connect(&session_, &Session::failed, this, [this](const QString& message) { notice_->report(message); });
    connect(&session_.engine(), &ReplayEngine::state_changed, this, &MainWindow::follow_engine);
    connect(&session_.engine(), &ReplayEngine::progressed, this, &MainWindow::show_progress);
    follow_files();
}

// The panels refer to the session, so they go first.
MainWindow::~MainWindow() {
    cancel_loading();
    qDeleteAll(findChildren<QDialog*>(Qt::FindDirectChildrenOnly));
    delete expanded_page_;
    delete takeCentralWidget();
}

void MainWindow::build_status_bar() {
    engine_status_ = plain_label({}, "muted");
    engine_status_->setObjectName("engine_status");
    progress_ = new QProgressBar;
    progress_->setTextVisible(false);
    progress_->setFixedSize(140, 8);
    progress_->hide();
    cancel_ = new QPushButton("Cancel");
    cancel_->setObjectName("cancel_loading");
    cancel_->hide();
    connect(cancel_, &QPushButton::clicked, this, &MainWindow::cancel_loading);
    statusBar()->addPermanentWidget(progress_);
    statusBar()->addPermanentWidget(cancel_);
    statusBar()->addPermanentWidget(run_status_ = plain_label({}, "muted"));
    statusBar()->addPermanentWidget(memory_status_ = plain_label({}, "muted"));
    statusBar()->addPermanentWidget(engine_status_);
    connect(&session_.playback(), &Playback::memory_reported, this, [this](std::int64_t bytes) {
        memory_status_->setText(qt(fmt::format("Checkpoints {} of {} ·", bytes_text(bytes),
                                               bytes_text(session_.playback().scenario().budget_bytes))));
    });
}

void MainWindow::capture(const CheckOptions& options, bool at_once) {
    const EngineSettings& engines = session_.engine().settings;
    CheckOptions offered = options;
    if (options.target.empty() && engines.host) {
        offered.remote = {engines.host.name, engines.host.python};
        offered.folder = engines.host.folder;
    }
    auto* dialog = new CaptureDialog(offered, engines.python, this);
    workspace_->clear_output();
    connect(dialog, &CaptureDialog::printed, workspace_, &Workspace::append_output);
    connect(dialog, &CaptureDialog::captured, this, [this, dialog](const DocumentPtr& document) {
        const DocumentPtr earlier = session_.document();
        const bool repeats = earlier && earlier->capture.options.maker == Maker::check &&
                             earlier->capture.options.target == document->capture.options.target &&
                             earlier->capture.options.folder == document->capture.options.folder;
        cancel_loading();
        close_imports();
        if (const Host host = dialog->host()) {
            session_.engine().settings.agreed_hosts[host.name] = host;
        } else {
            session_.engine().settings.python = dialog->python();
        }
        session_.open(document, dialog->take_engine(), repeats ? earlier : nullptr);
    });
    dialog->open();
    // A capture may come from anyone, so a host that it names is shown before it is used.
    if (at_once &&
        (options.remote.host.empty() || engines.allows(options.remote.host, options.remote.python))) {
        dialog->start();
    }
}

TimelineState* MainWindow::timeline() {
    return session_.document() ? &workspace_->timeline() : trace_.subjects().empty() ? nullptr : &trace_;
}

// A file may finish loading while a menu or a dialog is still asking about the one before.
void MainWindow::dismiss_questions() {
    while (QWidget* popup = QApplication::activePopupWidget()) {
        popup->close();
    }
    for (QDialog* dialog : findChildren<QDialog*>()) {
        const bool asks =
            dynamic_cast<PromptDialog*>(dialog) != nullptr || qobject_cast<QFileDialog*>(dialog) != nullptr;
        if (asks && dialog->isVisible() && dialog->parentWidget()->window() == this) {
            dialog->reject();
        }
    }
}

void MainWindow::follow_document() {
    dismiss_questions();
    run_in_front_ = run_.is_open() && !session_.document() && !dump_page_->session().document() &&
                    trace_.subjects().empty();
    follow_files();
}

void MainWindow::follow_files() {
    const bool has_capture = session_.document() && !run_in_front_;
    notice_->hide();
    banner_->setVisible(has_capture);
    replay_bar_->setVisible(has_capture);
    QWidget* page = run_in_front_                      ? static_cast<QWidget*>(run_page_)
                    : has_capture                      ? static_cast<QWidget*>(workspace_)
                    : dump_page_->session().document() ? static_cast<QWidget*>(dump_page_)
                    : !trace_.subjects().empty()       ? static_cast<QWidget*>(trace_page_)
                                                       : start_page_;
    pages_->setCurrentWidget(page);
    expand_->setChecked(false);
    if (page == trace_page_ || page == run_page_) {
        page->setFocus();
    }
    enable_actions();
    follow_run();
    offer_connection();
    setWindowTitle(title());
}

void MainWindow::enable_actions() {
    const QWidget* page = pages_->currentWidget();
    for (const auto& [action, needs] : needy_actions_) {
        action->setEnabled(page == workspace_ || (page != start_page_ && needs == Needs::anything) ||
                           (page == run_page_ && needs == Needs::capture_or_run) ||
                           (page == trace_page_ && (needs == Needs::timeline || needs == Needs::any_file)) ||
                           (page == dump_page_ && (needs == Needs::graph || needs == Needs::any_file)));
    }
}

QString MainWindow::title() const {
    if (run_in_front_) {
        return run_.command_text() + " – graphstep";
    }
    if (trace_.stack() != nullptr) {
        return qt(stack_title(*trace_.stack())) + " – graphstep";
    }
    QStringList names;
    for (const Subject& subject : trace_.subjects()) {
        names.append(qt_path(subject.file.filename()));
    }
    if (const DocumentPtr& shown =
            session_.document() ? session_.document() : dump_page_->session().document()) {
        const CheckOptions& options = shown->capture.options;
        names.append(shown->scratch
                         ? QFileInfo(qt_path(options.target)).fileName() + " (not saved)"
                         : qt_path(shown->file.filename()) +
                               (options.maker == Maker::check ? "" : " (" + qt_line(options.target) + ")"));
    }
    return names.isEmpty() ? "graphstep" : names.join(" over ") + " – graphstep";
}

void MainWindow::follow_engine() {
    ReplayEngine& engine = session_.engine();
    memory_status_->clear();
    interrupt_->setEnabled(engine.state() == ReplayEngine::State::ready);
    const QString state =
        std::array{"",          "Engine starting", "Engine ready", "No replay", "Engine stopped",
                   "GPU fault", "Not connected"}
            .at(static_cast<int>(engine.state()));
    const bool on_host = engine.host() && engine.state() != ReplayEngine::State::unconnected;
    engine_status_->setText(state + (on_host ? " on " + qt_line(engine.host().name) : "") +
                            (engine.is_on_virtual_gpu() ? ": virtual GPU, CPU kernels" : ""));
    if (engine.state() == ReplayEngine::State::died) {
        notice_->report("Tensors cannot be shown, because " + engine.problem() + ". The capture is unharmed.",
                        on_host ? "Reconnect" : "Restart Engine", [&engine] { engine.restart(); });
    }
    offer_connection();
}

void MainWindow::offer_connection() {
    ReplayEngine& engine = session_.engine();
    if (engine.waits_for_host(session_.document()) && !run_in_front_) {
        notice_->report(
            "Values need a connection: " + engine.problem() + (engine.problem().endsWith('.') ? "" : "."),
            "Connect…", [this, &engine] {
                connect(ask_to_connect(engine, session_.document()->capture.options, this),
                        &QDialog::rejected, this, &MainWindow::offer_connection);
            });
    }
}

void MainWindow::show_progress(const QString& stage, double fraction) {
    constexpr int steps = 1000;
    if (!stage.isEmpty()) {
        statusBar()->showMessage(stage + "…");
    } else if (!progress_->isHidden()) {
        statusBar()->clearMessage();
    }
    progress_->setVisible(!stage.isEmpty());
    progress_->setRange(0, fraction < 0 ? 0 : steps);
    progress_->setValue(static_cast<int>(fraction * steps));
}

// A program that does not heed this is killed when the window is destroyed.
void MainWindow::closeEvent(QCloseEvent* /*event*/) {
    run_.stop();
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (!dropped_files(event->mimeData()).isEmpty()) {
        event->acceptProposedAction();
    }
}

void MainWindow::dropEvent(QDropEvent* event) {
    const QStringList paths = dropped_files(event->mimeData());
    // Dropping a Python file only fills the dialog in, since capturing runs it.
    if (const QString path = paths.value(0); path.endsWith(".py")) {
        capture({.target = native_path(QFileInfo(path).fileName() + ":make"),
                 .folder = native_path(QFileInfo(path).path())},
                false);
    } else {
        open_several(paths);
    }
}

}  // namespace graphstep
