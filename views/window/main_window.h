#pragma once

#include <QMainWindow>

#include <atomic>

#include "core/report/job_files.h"
#include "views/run/program_run.h"
#include "views/session/session.h"
#include "views/timeline/timeline_state.h"

class QDockWidget;
class QLabel;
class QProgressBar;
class QPushButton;
class QStackedWidget;

namespace graphstep {

class DumpPage;
class NoticeBar;
class ReplayBar;
class RunPage;
class StartPage;
class TimelinePanel;
class VerdictBanner;
class Workspace;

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
    TimelineState* timeline();
    /// A capture, a trace, a graph dump, or a run's report or folder. `below` is a second file for its
    /// timeline.
    void open_file(const QString& path, const QString& below = {});
    void open_below(const QString& path);
    /// The folders of a job's nodes, or the files of its ranks.
    void open_job(const QStringList& paths);
    /// As a job, unless they are two files that are no ranks of one: those go one below the other.
    void open_several(const QStringList& paths);
    /// Shows the capture dialog, already under way if `at_once`.
    void capture(const CheckOptions& options, bool at_once);

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    /// What must be open for an action. A capture serves all.
    enum class Needs { nothing, capture, timeline, graph, any_file, capture_or_run, anything };

    // In main_window_actions.cpp.
    void build_actions();
    void build_file_menu(QToolBar* tools);
    void build_go_menu(QToolBar* tools);
    void list_recent_files();
    QAction* add_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                        std::function<void()> action, Needs needs = Needs::capture);
    static void keep_keys_in_tooltip(QAction* action, const QString& text);
    /// Without a label, the button shows its icon alone.
    static void add_tool(QToolBar* tools, QAction* action, const QString& icon_name, const QString& label);

    // In main_window_view.cpp.
    void build_log_dock();
    void build_view_menu();
    void add_panel_actions(QMenu* menu);
    void add_theme_actions(QMenu* menu);
    void build_help_menu();

    // In main_window_debug_actions.cpp.
    void build_step_menu(QToolBar* tools);
    void add_debug_places(QMenu* menu);
    void build_tensor_menu();
    /// Enabled while something is selected and `possible` holds.
    QAction* add_op_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                           std::function<void()> action, const std::function<bool()>& possible = {});

    // In main_window_open.cpp.
    /// With progress and Cancel. It takes the place of a load that is under way.
    template <typename Load, typename Done>
    void load_in_background(const QString& path, const Load& load, const Done& done);
    void cancel_loading();
    /// `find_earlier` runs on another thread, and gives what the findings are marked against, or null.
    void open_capture(const QString& path, std::function<DocumentPtr(const Capture&)> find_earlier,
                      std::function<void()> done);
    /// `find` runs on another thread.
    void open_ranks(std::function<JobFiles(const ImportProgress&)> find);
    void show_stacked(const std::vector<Subject>& ranks);
    void report_import(const std::vector<Subject>& subjects);
    void close_front();
    void close_files();
    void close_imports();
    void choose_file_to_open();
    void choose_folders_to_open();
    void choose_file_to_open_below();

    // In main_window_save.cpp.
    void save(bool with_tensors);
    void export_figure(ExportView view);
    void export_graph_as();
    /// Runs `write` off the UI thread, and reports how it went.
    void write_in_background(const QString& path, std::function<void()> write,
                             std::function<void()> done = {});
    QString suggested_stem();

    // In main_window_run.cpp.
    void add_run_actions(QMenu* menu, QToolBar* tools);
    void connect_run();
    void follow_run();
    /// The dialog begins with the last launch, unless one is given.
    void ask_for_launch(const std::optional<Launch>& given = {});
    void launch(const Launch& chosen);
    void run_again();
    /// Calls a check's target again, or runs the program that made the capture.
    void capture_again();
    void show_run();
    /// `action` ends the run, so it is only offered while the program is running.
    void once_run_is_stopped(const QString& offer, std::function<void()> action);
    void open_run(const Paths& folders, const RunReport& report);
    /// The open capture's index in the run's report, or `no_id`.
    int shown_run_capture() const;
    bool shown_capture_is_amended() const;
    void offer_amendments();
    void open_run_capture(int index, int finding);
    bool run_has_ranks() const;
    /// Those of the run, or those that the open capture was reached from.
    void show_ranks();
    void open_rank(int member, OpId op, int compared_member);

    void build_status_bar();
    void follow_document();
    void dismiss_questions();
    void follow_files();
    void enable_actions();
    QString title() const;
    void follow_engine();
    void offer_connection();
    void show_progress(const QString& stage, double fraction);

    Session session_;
    TimelineState trace_;
    ProgramRun run_;
    /// A file may stay open behind the run's page.
    bool run_in_front_ = false;
    QStackedWidget* pages_ = nullptr;
    StartPage* start_page_ = nullptr;
    Workspace* workspace_ = nullptr;
    TimelinePanel* trace_page_ = nullptr;
    /// A capture's timeline, when it has the whole window.
    TimelinePanel* expanded_page_ = nullptr;
    QAction* expand_ = nullptr;
    DumpPage* dump_page_ = nullptr;
    RunPage* run_page_ = nullptr;
    QAction* show_run_ = nullptr;
    QAction* show_ranks_ = nullptr;
    /// The ranks that the open capture was reached from, if it was.
    Paths rank_files_;
    QAction* stop_run_ = nullptr;
    QLabel* run_status_ = nullptr;
    QMenu* recent_menu_ = nullptr;
    QDockWidget* log_dock_ = nullptr;
    NoticeBar* notice_ = nullptr;
    VerdictBanner* banner_ = nullptr;
    ReplayBar* replay_bar_ = nullptr;
    QAction* interrupt_ = nullptr;
    QLabel* memory_status_ = nullptr;
    QLabel* engine_status_ = nullptr;
    QProgressBar* progress_ = nullptr;
    QPushButton* cancel_ = nullptr;
    std::vector<std::pair<QAction*, Needs>> needy_actions_;
    /// Of the load that is under way, if any.
    std::shared_ptr<std::atomic<bool>> loading_cancelled_;
};

}  // namespace graphstep
