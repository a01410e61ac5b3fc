#include "views/window/main_window.h"

#include <QApplication>
#include <QBoxLayout>
#include <QCloseEvent>
#include <QDockWidget>
#include <QFileDialog>
#include <QFileInfo>
#include <QScreen>

#include "views/capture/definitions.h"
#include "views/compiled/kernel_permission.h"
#include "views/focus/focus_ring.h"
#include "views/focus/panel_cycle.h"
#include "views/log/log_panel.h"
#include "views/notice/prompt_dialog.h"
#include "views/notice/verdict_banner.h"
#include "views/replay_bar/replay_bar.h"
#include "views/source/source_change_bar.h"
#include "views/start/start_page.h"
#include "views/theme/widgets.h"
#include "views/window/file_drops.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

constexpr QSize first_window_size(1600, 1000);
constexpr int first_log_height = 170;

}  // namespace

MainWindow::MainWindow(EngineSettings engine_settings) {
    session_.engine().settings = std::move(engine_settings);
    accept_dropped_files(*this, [this](const QStringList& paths) { open_dropped(paths); });

    auto* notice = new NoticeBar;
    pages_ = new Pages(session_, trace_, run_);
    auto* banner = new VerdictBanner(session_);
    auto* replay_bar = new ReplayBar(session_);
    auto* permission = new KernelPermissionBar(session_);
    auto* source_change = new SourceChangeBar(session_);
    auto* status = new StatusBar(session_);
    setCentralWidget(new QWidget);
    QVBoxLayout* layout = column(centralWidget(), 0, 0);
    layout->addWidget(notice);
    layout->addWidget(banner);
    layout->addWidget(source_change);
    layout->addWidget(permission);
    layout->addWidget(replay_bar);
    layout->addWidget(pages_, 1);
    setStatusBar(status);
    add_log_dock();
    mark_as_panel(notice);
    mark_as_panel(permission);
    mark_as_panel(replay_bar);
    outline_focused_views(this);

    connect(&session_, &Session::failed, notice,
            [notice](const QString& message) { notice->report(message); });
    connect(pages_, &Pages::files_changed, this, &MainWindow::dismiss_questions);
    // This comes before the controllers' connections, which may put up a new notice.
    connect(pages_, &Pages::front_changed, this, [=, this] {
        notice->hide();
        banner->setVisible(pages_->shows_capture());
        permission->set_capture_in_front(pages_->shows_capture());
        source_change->set_capture_in_front(pages_->shows_capture());
        replay_bar->setVisible(pages_->shows_capture());
        setWindowTitle(pages_->title());
    });

    const WindowParts parts{*this, session_, trace_, run_, *pages_, *notice, *status};
    saver_ = std::make_unique<FileSaver>(parts);
    unsaved_ = std::make_unique<UnsavedWork>(parts, *saver_);
    opener_ = std::make_unique<FileOpener>(parts, *unsaved_);
    captures_ = std::make_unique<CaptureController>(parts, *opener_);
    runs_ = std::make_unique<RunController>(parts, *opener_);
    menus_ = std::make_unique<Menus>(
        parts, Menus::Targets{*opener_, *saver_, *captures_, *runs_, *banner, *replay_bar, *source_change,
                              *unsaved_, *log_dock_, [this] { reset_layout(); }});
    connect_start_page();
    pages_->set_run_in_front(false);
}

// The panels refer to the session, so they go first.
MainWindow::~MainWindow() {
    qDeleteAll(findChildren<QDialog*>(Qt::FindDirectChildrenOnly));
    delete takeCentralWidget();
}

void MainWindow::connect_start_page() {
    const StartPage* start = &pages_->start();
    connect(start, &StartPage::capture_requested, this, [this] { captures_->capture({}, false); });
    connect(start, &StartPage::sample_chosen, this,
            [this](const CheckOptions& options) { captures_->capture(options, true); });
    connect(start, &StartPage::launch_requested, this, [this] { runs_->ask_for_launch(); });
    connect(start, &StartPage::open_requested, opener_.get(), &FileOpener::choose_file_to_open);
    connect(start, &StartPage::recent_chosen, menus_.get(), &Menus::open_recent);
}

void MainWindow::add_log_dock() {
    log_dock_ = new QDockWidget("Log", this);
    log_dock_->setObjectName("log_dock");
    log_dock_->setFeatures(QDockWidget::DockWidgetClosable);
    log_dock_->setWidget(new LogPanel);
    mark_as_panel(log_dock_->widget());
    addDockWidget(Qt::BottomDockWidgetArea, log_dock_);
    resizeDocks({log_dock_}, {first_log_height}, Qt::Vertical);
    log_dock_->hide();
}

void MainWindow::reset_layout() {
    resizeDocks({log_dock_}, {first_log_height}, Qt::Vertical);
    log_dock_->hide();
    centralWidget()->layout()->activate();
    pages_->workspace().reset_layout();
}

void MainWindow::show_as_left() {
    if (restoreGeometry(settings::layout("geometry"))) {
        show();
    } else {
        const QSize room = screen()->availableSize();
        resize(first_window_size.boundedTo(room * 0.9));
        // The frame of a window as large as the screen would not fit on it.
        room.height() < first_window_size.height() ? showMaximized() : show();
    }
    restoreState(settings::layout("log"));
}

void MainWindow::remember_layout() const {
    settings::set_layout("geometry", saveGeometry());
    settings::set_layout("log", saveState());
    pages_->workspace().remember_layout();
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

void MainWindow::closeEvent(QCloseEvent* event) {
    event->setAccepted(may_close_);
    if (may_close_) {
        // A program that does not heed this is killed when the window is destroyed.
        return run_.stop();
    }
    unsaved_->confirm(
        [this] {
            may_close_ = true;
            QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection);
        },
        true);
}

void MainWindow::open_dropped(const QStringList& paths) {
    // Dropping a Python file only fills the dialog in, since capturing runs it.
    if (const QFileInfo file(paths.front()); file.suffix() == "py") {
        captures_->capture({.target = native_path(file.fileName() + ":" +
                                                  definitions_in(file.filePath()).value(0, {"make"}).name),
                            .folder = native_path(file.path())},
                           false);
    } else {
        opener_->open_several(paths);
    }
}

}  // namespace graphstep
