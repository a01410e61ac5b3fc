#pragma once

#include <QMainWindow>

#include "views/session/session.h"

class QFileDialog;
class QLabel;
class QProgressBar;
class QStackedWidget;

namespace graphstep {

class NoticeBar;
class StartPage;
class Workspace;

class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(EngineSettings engine_settings);
    ~MainWindow() override;

    Session& session() { return session_; }
    void open_file(const QString& path);
    /// Shows the capture dialog, already under way if `at_once`.
    void capture(const CheckOptions& options, bool at_once);

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    // In main_window_actions.cpp.
    void build_actions();
    void build_file_menu(QToolBar* tools);
    void build_step_menu(QToolBar* tools);
    void build_view_menu();
    QAction* add_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                        std::function<void()> action, bool needs_document = true);

    void build_status_bar();
    QFileDialog* choose_file(const QString& title, const QString& filter, const QString& suggested,
                             std::function<void(const QString&)> chosen);
    void choose_file_to_open();
    void save(bool with_tensors);
    void export_timeline_as();
    /// Runs `write` off the UI thread, and reports how it went.
    void write_in_background(const QString& path, std::function<void()> write,
                             std::function<void()> done = {});
    QString suggested_name(const QString& extension) const;
    void follow_document();
    void follow_engine();
    void show_progress(const QString& stage, double fraction);

    Session session_;
    QStackedWidget* pages_ = nullptr;
    StartPage* start_page_ = nullptr;
    Workspace* workspace_ = nullptr;
    NoticeBar* notice_ = nullptr;
    QLabel* engine_status_ = nullptr;
    QProgressBar* progress_ = nullptr;
    QList<QAction*> document_actions_;
    int files_opened_ = 0;
};

}  // namespace graphstep
