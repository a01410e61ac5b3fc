#include "views/window/main_window.h"

#include <QDragEnterEvent>
#include <QFileDialog>
#include <QMimeData>
#include <QProgressBar>
#include <QStackedWidget>
#include <QStatusBar>

#include <array>

#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "views/capture/capture_dialog.h"
#include "views/graph/graph_export.h"
#include "views/graph/graph_view.h"
#include "views/notice/notice_bar.h"
#include "views/notice/verdict_banner.h"
#include "views/replay_bar/replay_bar.h"
#include "views/session/background.h"
#include "views/start/start_page.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_export.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

constexpr int message_ms = 6000;
const char* const capture_filter = "Captures (*.gstep);;All files (*)";

QString dropped_file(const QMimeData* data) {
    return data->urls().size() == 1 ? data->urls().front().toLocalFile() : QString();
}

}  // namespace

MainWindow::MainWindow(EngineSettings engine_settings) {
    session_.engine().settings = std::move(engine_settings);
    setAcceptDrops(true);
    notice_ = new NoticeBar;
    start_page_ = new StartPage;
    workspace_ = new Workspace(session_);
    pages_ = new QStackedWidget;
    pages_->addWidget(start_page_);
    pages_->addWidget(workspace_);
    setCentralWidget(new QWidget);
    QVBoxLayout* layout = column(centralWidget(), 0, 0);
    layout->addWidget(notice_);
    layout->addWidget(new VerdictBanner(session_));
    layout->addWidget(replay_bar_ = new ReplayBar(session_));
    layout->addWidget(pages_, 1);
    build_actions();
    build_status_bar();

    connect(start_page_, &StartPage::capture_requested, this, [this] { capture({}, false); });
    connect(start_page_, &StartPage::open_requested, this, &MainWindow::choose_file_to_open);
    connect(start_page_, &StartPage::sample_chosen, this,
            [this](const CheckOptions& options) { capture(options, true); });
    connect(start_page_, &StartPage::file_chosen, this, &MainWindow::open_file);
    connect(&session_, &Session::document_changed, this, &MainWindow::follow_document);
    connect(&session_, &Session::failed, this, [this](const QString& message) { notice_->report(message); });
    connect(&session_.engine(), &ReplayEngine::state_changed, this, &MainWindow::follow_engine);
    connect(&session_.engine(), &ReplayEngine::progressed, this, &MainWindow::show_progress);
    follow_document();
}

// The panels refer to the session, so they go first.
MainWindow::~MainWindow() {
    qDeleteAll(findChildren<QDialog*>(Qt::FindDirectChildrenOnly));
    delete takeCentralWidget();
}

void MainWindow::build_status_bar() {
    engine_status_ = plain_label({}, "muted");
    engine_status_->setObjectName("engine_status");
    progress_ = new QProgressBar;
    progress_->setTextVisible(false);
    progress_->setFixedSize(140, 8);
    progress_->hide();
    statusBar()->addPermanentWidget(progress_);
    statusBar()->addPermanentWidget(memory_status_ = plain_label({}, "muted"));
    statusBar()->addPermanentWidget(engine_status_);
    connect(&session_.playback(), &Playback::memory_reported, this, [this](std::int64_t bytes) {
        memory_status_->setText(qt(fmt::format("Checkpoints {} of {} ·", bytes_text(bytes),
                                               bytes_text(session_.playback().scenario().budget_bytes))));
    });
}

void MainWindow::open_file(const QString& path) {
    show_progress("Opening " + QFileInfo(path).fileName(), -1);
    in_background(
        this, [file = native_path(path)] { return Document::load(file); },
        [this, path, number = ++files_opened_](DocumentPtr document) {
            if (number == files_opened_) {
                settings::add_recent_file(path);
                workspace_->clear_output();
                session_.open(std::move(document));
            }
        },
        [this](const QString& error) {
            show_progress({}, 0);
            notice_->report(error);
        });
}

void MainWindow::capture(const CheckOptions& options, bool at_once) {
    auto* dialog = new CaptureDialog(options, session_.engine().settings.python, this);
    workspace_->clear_output();
    connect(dialog, &CaptureDialog::printed, workspace_, &Workspace::append_output);
    connect(dialog, &CaptureDialog::captured, this, [this, dialog](const DocumentPtr& document) {
        const DocumentPtr earlier = session_.document();
        const bool repeats = earlier && earlier->capture.options.target == document->capture.options.target &&
                             earlier->capture.options.folder == document->capture.options.folder;
        ++files_opened_;
        session_.engine().settings.python = dialog->python();
        session_.open(document, dialog->take_engine(), repeats ? earlier : nullptr);
    });
    dialog->open();
    if (at_once) {
        dialog->start();
    }
}

void MainWindow::choose_file(const QString& title, const QString& filter, const QString& suggested,
                             std::function<void(const QString&)> chosen) {
    auto* dialog = new QFileDialog(this, title, {}, filter);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    if (suggested.isEmpty()) {
        dialog->setFileMode(QFileDialog::ExistingFile);
    } else {
        dialog->setAcceptMode(QFileDialog::AcceptSave);
        dialog->setDefaultSuffix(QFileInfo(suggested).suffix());
        dialog->selectFile(suggested);
    }
    connect(dialog, &QFileDialog::fileSelected, this, std::move(chosen));
    connect(dialog, &QFileDialog::filterSelected, dialog, [dialog](const QString& chosen_filter) {
        if (const QString suffix =
                chosen_filter.section("*.", 1).chopped(chosen_filter.contains("*.") ? 1 : 0);
            !suffix.isEmpty() && dialog->acceptMode() == QFileDialog::AcceptSave) {
            dialog->setDefaultSuffix(suffix);
        }
    });
    dialog->open();
}

void MainWindow::choose_file_to_open() {
    choose_file("Open a Capture", capture_filter, {}, [this](const QString& path) { open_file(path); });
}

QString MainWindow::suggested_name(const QString& extension) const {
    const Document& document = *session_.document();
    const QString target = qt_path(document.capture.options.target);
    return QFileInfo(document.scratch ? target.left(target.lastIndexOf(':')) : qt_path(document.file))
               .completeBaseName() +
           extension;
}

void MainWindow::write_in_background(const QString& path, std::function<void()> write,
                                     std::function<void()> done) {
    show_progress("Writing " + QFileInfo(path).fileName(), -1);
    in_background(
        this,
        [write = std::move(write)] {
            write();
            return true;
        },
        [this, path, done = std::move(done)](bool /*written*/) {
            show_progress({}, 0);
            statusBar()->showMessage("Wrote " + path, message_ms);
            if (done) {
                done();
            }
        },
        [this](const QString& error) {
            show_progress({}, 0);
            notice_->report(error);
        });
}

void MainWindow::save(bool with_tensors) {
    choose_file("Save the Capture", capture_filter,
                suggested_name(with_tensors ? ".gstep" : "-no-tensors.gstep"),
                [this, with_tensors, document = session_.document()](const QString& path) {
                    write_in_background(
                        path,
                        [document, file = native_path(path), with_tensors] {
                            copy_capture(document->file, file, with_tensors);
                        },
                        [this, path, with_tensors, document] {
                            settings::add_recent_file(path);
                            if (with_tensors && document == session_.document()) {
                                setWindowTitle(QFileInfo(path).fileName() + " – graphstep");
                            }
                        });
                });
}

void MainWindow::export_timeline_as() {
    choose_file("Export the Timeline", "Picture (*.svg);;Chrome trace, for Perfetto (*.json)",
                suggested_name("-timeline.svg"),
                [this, document = session_.document(), tasks = session_.tasks()](const QString& path) {
                    write_in_background(path, [document, tasks, file = native_path(path)] {
                        require_distinct(document->file, file);
                        export_timeline(tasks->timeline, file);
                    });
                });
}

void MainWindow::export_graph_as() {
    if (!workspace_->graph()->is_laid_out()) {
        statusBar()->showMessage("The graph is still being laid out.", message_ms);
        return;
    }
    choose_file("Export the Graph",
                "As shown, SVG (*.svg);;As shown, PDF (*.pdf);;As shown, PNG (*.png);;All tasks, Graphviz "
                "(*.dot);;All tasks, JSON (*.json)",
                suggested_name("-graph.svg"),
                [this, scene = workspace_->graph()->scene()](const QString& path) {
                    write_in_background(path, [scene, file = native_path(path)] {
                        require_distinct(scene.document->file, file);
                        export_graph(scene, file);
                    });
                });
}

void MainWindow::follow_document() {
    const DocumentPtr& document = session_.document();
    notice_->hide();
    replay_bar_->setVisible(document != nullptr);
    pages_->setCurrentWidget(document ? static_cast<QWidget*>(workspace_) : start_page_);
    for (QAction* action : document_actions_) {
        action->setEnabled(document != nullptr);
    }
    setWindowTitle(!document           ? "graphstep"
                   : document->scratch ? QFileInfo(qt_path(document->capture.options.target)).fileName() +
                                             " (not saved) – graphstep"
                                       : qt_path(document->file.filename()) + " – graphstep");
}

void MainWindow::follow_engine() {
    ReplayEngine& engine = session_.engine();
    memory_status_->clear();
    interrupt_->setEnabled(engine.state() == ReplayEngine::State::ready);
    engine_status_->setText(
        std::array{"", "Engine starting", "Engine ready", "No replay", "Engine stopped", "GPU fault"}.at(
            static_cast<int>(engine.state())));
    if (engine.state() == ReplayEngine::State::died) {
        notice_->report("Tensors cannot be shown, because " + engine.problem() + ". The capture is unharmed.",
                        "Restart Engine", [&engine] { engine.restart(); });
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

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (!dropped_file(event->mimeData()).isEmpty()) {
        event->acceptProposedAction();
    }
}

void MainWindow::dropEvent(QDropEvent* event) {
    // Dropping a Python file only fills the dialog in, since capturing runs it.
    if (const QString path = dropped_file(event->mimeData()); path.endsWith(".py")) {
        capture({.target = native_path(QFileInfo(path).fileName() + ":make"),
                 .folder = native_path(QFileInfo(path).path())},
                false);
    } else {
        open_file(path);
    }
}

}  // namespace graphstep
