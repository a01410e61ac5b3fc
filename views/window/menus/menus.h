#pragma once

#include "views/start/recent.h"
#include "views/window/capture_controller.h"
#include "views/window/file_saver.h"
#include "views/window/run_controller.h"

class QDockWidget;
class QToolBar;

namespace graphstep {

class ReplayBar;
class SourceChangeBar;
class UnsavedWork;
class VerdictBanner;

/// The window's menus and tool bar. It binds each action to a command, and enables it where that makes sense.
class Menus : public QObject {
public:
    struct Targets {
        FileOpener& opener;
        FileSaver& saver;
        CaptureController& captures;
        RunController& runs;
        VerdictBanner& banner;
        ReplayBar& replay_bar;
        SourceChangeBar& source_change;
        UnsavedWork& unsaved;
        QDockWidget& log_dock;
        std::function<void()> reset_layout;
    };

    Menus(const WindowParts& parts, Targets targets);

    void open_recent(const Recent& entry);

private:
    /// What must be open for an action. A capture serves all.
    enum class Needs { nothing, capture, timeline, graph, any_file, any_view, capture_or_run, anything };

    QAction* add_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                        std::function<void()> action, Needs needs = Needs::capture);
    /// Enabled while something is selected and `possible` holds.
    QAction* add_op_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                           std::function<void()> action, const std::function<bool()>& possible = {});
    static void keep_keys_in_tooltip(QAction* action, const QString& text);
    /// Without a label, the button shows its icon alone.
    static void add_tool(QToolBar* tools, QAction* action, const QString& icon_name, const QString& label);
    void enable_actions();

    // Each menu has a file of its own.
    void build_file_menu(QToolBar* tools);
    void add_run_actions(QMenu* menu, QToolBar* tools);
    void capture_again();
    void list_recent();
    void build_step_menu(QToolBar* tools);
    void build_go_menu(QToolBar* tools);
    void add_back_and_forward(QMenu* menu);
    void add_debug_places(QMenu* menu);
    void build_tensor_menu();
    void build_view_menu();
    void add_layout_actions(QMenu* menu);
    void add_panel_actions(QMenu* menu);
    void add_theme_actions(QMenu* menu);
    void build_help_menu();

    WindowParts parts_;
    Targets targets_;
    QMenu* recent_menu_ = nullptr;
    QAction* expand_ = nullptr;
    std::vector<std::pair<QAction*, Needs>> needs_of_actions_;
};

}  // namespace graphstep
