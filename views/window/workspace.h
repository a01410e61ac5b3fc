#pragma once

#include <QMainWindow>

#include "views/timeline/capture_link.h"

class QToolBar;

namespace graphstep {

class BreakpointsPanel;
class ComparePanel;
class ConsolePanel;
class GraphPanel;
class GraphView;
class HistoryPanel;
class InspectorPanel;
class OpTreePanel;
class OutputView;
class ProvenancePanel;
class SourcePanel;
class TimelinePanel;
class WatchesPanel;

/// The docked panels of an open capture.
class Workspace : public QMainWindow {
    Q_OBJECT

public:
    /// Each is for a task, and remembers where the user has moved its panels.
    enum class Layout { diagnose, values, performance };

    explicit Workspace(Session& session);
    ~Workspace() override;

    void append_output(const QString& text);
    void clear_output();
    void focus_ops();
    /// Beside the op tree's search field.
    void add_ops_button(QAction* action);
    void start_search();
    void fit_graph();
    GraphView* graph() const;
    TimelineState& timeline() { return timeline_; }
    TimelinePanel& timeline_panel() { return *timeline_panel_; }
    void show_timeline();
    void show_problems();
    void show_diff();
    void show_comparison();
    /// On the source panel's line if that has the focus, else on the selection.
    void toggle_breakpoint();
    void start_breakpoint();
    std::optional<Frame> source_cursor() const;

    QToolBar* tensor_tools() const;
    void focus_slice();
    /// By its position among the tabs of a `ValueView`.
    void show_values_as(int kind);
    /// Of the difference if the comparison is in front, else of the tensor.
    void go_to_worst();
    void show_history();
    void show_provenance();
    void show_console();
    void pin_watch();

    /// Each panel's title, and what brings it up and gives it the focus.
    std::vector<std::pair<QString, std::function<void()>>> ways_to_panels();
    /// Gives the panel with the focus all the room, or puts the others back.
    void toggle_enlargement();
    /// For when a workspace is next shown for the first time.
    void remember_layout() const;
    void reset_layout();
    Layout chosen_layout() const { return layout_; }
    void choose_layout(Layout layout);
    const QList<QDockWidget*>& docks() const { return docks_; }

Q_SIGNALS:
    void layout_changed();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QDockWidget* add_dock(const QString& title, QWidget* panel);
    void bring_up(QDockWidget* dock);
    void bring_up_tab(QWidget* tab);
    void restore_layout();
    void place_inspector(bool in_centre);
    void end_enlargement();
    void add_diagram_tab();
    void follow_document();

    Session& session_;
    TimelineState timeline_;
    CaptureLink timeline_link_{session_, timeline_};
    QTabWidget* centre_;
    GraphPanel* graph_;
    OpTreePanel* op_tree_;
    InspectorPanel* inspector_;
    ComparePanel* compare_;
    QWidget* streams_;
    SourcePanel* source_;
    BreakpointsPanel* breakpoints_;
    WatchesPanel* watches_;
    HistoryPanel* history_;
    ProvenancePanel* provenance_;
    ConsolePanel* console_;
    TimelinePanel* timeline_panel_;
    OutputView* output_;
    QList<QDockWidget*> docks_;
    QDockWidget* ops_dock_;
    QDockWidget* inspector_dock_;
    QDockWidget* timeline_dock_;
    QDockWidget* problems_dock_;
    QDockWidget* breakpoints_dock_;
    QDockWidget* watches_dock_;
    QDockWidget* history_dock_;
    QDockWidget* provenance_dock_;
    QDockWidget* console_dock_;
    QDockWidget* output_dock_;
    QDockWidget* source_dock_;
    Layout layout_ = Layout::diagnose;
    bool laid_out_ = false;
    /// Empty unless one panel has all the room.
    QByteArray before_enlargement_;
};

}  // namespace graphstep
