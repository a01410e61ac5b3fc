#pragma once

#include <QMainWindow>

#include "views/session/session.h"

class QFileDialog;
class QLabel;
class QProgressBar;
class QStackedWidget;

namespace graphstep {

class NoticeBar;
class ReplayBar;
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
    void build_go_menu(QToolBar* tools);
    void build_view_menu();
    QAction* add_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                        std::function<void()> action, bool needs_document = true);
    /// Without a label, the button shows its icon alone.
    static void add_tool(QToolBar* tools, QAction* action, const QString& icon_name, const QString& label);

    // In main_window_debug_actions.cpp.
    void build_step_menu(QToolBar* tools);
    void add_debug_places(QMenu* menu);
    void build_tensor_menu();
    /// Enabled while something is selected and `possible` holds.
    QAction* add_op_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                           std::function<void()> action, const std::function<bool()>& possible = {});

    void build_status_bar();
    void choose_file(const QString& title, const QString& filter, const QString& suggested,
                     std::function<void(const QString&)> chosen);
    void choose_file_to_open();
    void save(bool with_tensors);
    void export_timeline_as();
    void export_graph_as();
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
    ReplayBar* replay_bar_ = nullptr;
    QAction* interrupt_ = nullptr;
    QLabel* memory_status_ = nullptr;
    QLabel* engine_status_ = nullptr;
    QProgressBar* progress_ = nullptr;
    QList<QAction*> document_actions_;
    int files_opened_ = 0;
};

}  // namespace graphstep
