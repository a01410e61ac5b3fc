#pragma once

#include <QMainWindow>

#include <memory>

#include "views/session/session_keeper.h"
#include "views/window/menus/menus.h"
#include "views/window/unsaved_work.h"

namespace graphstep {

/// Lays out the bars and the pages. What the user can do in them is in the classes that it makes.
class MainWindow : public QMainWindow {
    Q_OBJECT
public:
    explicit MainWindow(EngineSettings engine_settings);
    ~MainWindow() override;

    /// Shows the window where `remember_layout` last found it.
    void show_as_left();
    void remember_layout() const;

    Session& session() { return session_; }
    ProgramRun& run() { return run_; }
    /// That of the open capture or trace, or null.
    TimelineState* timeline() { return pages_->timeline(); }
    FileOpener& opener() { return *opener_; }
    CaptureController& captures() { return *captures_; }

protected:
    void closeEvent(QCloseEvent* event) override;

private:
    void add_log_dock();
    void reset_layout();
    void connect_start_page();
    void dismiss_questions();
    void open_dropped(const QStringList& paths);

    Session session_;
    SessionKeeper keeper_{session_};
    TimelineState trace_;
    ProgramRun run_;
    Pages* pages_ = nullptr;
    QDockWidget* log_dock_ = nullptr;
    bool may_close_ = false;
    std::unique_ptr<FileSaver> saver_;
    std::unique_ptr<UnsavedWork> unsaved_;
    std::unique_ptr<FileOpener> opener_;
    std::unique_ptr<CaptureController> captures_;
    std::unique_ptr<RunController> runs_;
    std::unique_ptr<Menus> menus_;
};

}  // namespace graphstep
