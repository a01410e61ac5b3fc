// The main window's menus and tool bar.

#include <QClipboard>
#include <QGuiApplication>
#include <QMenuBar>
#include <QStackedWidget>
#include <QStatusBar>
#include <QToolBar>

#include "core/io/markdown_report.h"
#include "views/commands/key_bindings.h"
#include "views/diff/comparison_chooser.h"
#include "views/graph/dump_page.h"
#include "views/graph/graph_panel.h"
#include "views/graph/graph_view.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/main_window.h"
#include "views/window/settings_dialog.h"
#include "views/window/workspace.h"

namespace graphstep {

void MainWindow::keep_keys_in_tooltip(QAction* action, const QString& text) {
    const auto update = [action, text] {
        action->setToolTip(text + "  " + action->shortcut().toString(QKeySequence::NativeText));
    };
    connect(action, &QAction::changed, action, update);
    update();
}

void MainWindow::add_tool(QToolBar* tools, QAction* action, const QString& icon_name, const QString& label) {
    action->setIcon(icon_name.isEmpty() ? QIcon() : icon(icon_name));
    action->setIconText(label);
    action->setPriority(label.isEmpty() ? QAction::LowPriority : QAction::NormalPriority);
    keep_keys_in_tooltip(action, title_of(*action).remove("…"));
    tools->addAction(action);
}

QAction* MainWindow::add_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                                std::function<void()> action, Needs needs) {
    QAction* made = menu->addAction(text, keys, this, std::move(action));
    made->setObjectName(name);
    if (needs != Needs::nothing) {
        needy_actions_.emplace_back(made, needs);
    }
    return made;
}

void MainWindow::build_actions() {
    QToolBar* tools = addToolBar("Tools");
    tools->setObjectName("tools");
    tools->setMovable(false);
    tools->setIconSize({20, 20});
    tools->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    tools->toggleViewAction()->setVisible(false);
    build_file_menu(tools);
    build_step_menu(tools);
    build_go_menu(tools);
    build_tensor_menu();
    build_view_menu();
    build_help_menu();
    load_key_bindings(*this);
}

void MainWindow::build_file_menu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&File");
    add_tool(tools,
             add_action(
                 menu, "capture", "&Capture a Model…", QKeySequence::New,
                 [this] {
                     const DocumentPtr& shown = session_.document();
                     const bool has_target = shown && shown->capture.options.maker == Maker::check;
                     capture(has_target ? shown->capture.options : CheckOptions(), false);
                 },
                 Needs::nothing),
             "capture", "Capture");
    add_run_actions(menu, tools);
    add_tool(tools,
             add_action(
                 menu, "capture_again", "Capture or Run &Again", Qt::CTRL | Qt::Key_R,
                 [this] { capture_again(); }, Needs::capture_or_run),
             "again", "Again");
    menu->addSeparator();
    add_tool(
        tools,
        add_action(
            menu, "open", "&Open…", QKeySequence::Open, [this] { choose_file_to_open(); }, Needs::nothing),
        "open", {});
    add_action(
        menu, "open_folders", "Open &Folders…", {}, [this] { choose_folders_to_open(); }, Needs::nothing);
    recent_menu_ = menu->addMenu("Open &Recent");
    connect(menu, &QMenu::aboutToShow, this, &MainWindow::list_recent_files);
    add_action(
        menu, "compare", "Compare &With…", Qt::CTRL | Qt::SHIFT | Qt::Key_O,
        [this] {
            session_.document() ? choose_file_to_compare(session_, this) : choose_file_to_open_below();
        },
        Needs::timeline);
    add_action(
        menu, "open_below", "Add a Timeline &Below…", {}, [this] { choose_file_to_open_below(); },
        Needs::timeline);
    menu->addSeparator();
    add_tool(tools, add_action(menu, "save", "&Save As…", QKeySequence::Save, [this] { save(true); }), "save",
             {});
    add_action(menu, "save_without_tensors", "Save Without &Tensors…", {}, [this] { save(false); });
    add_tool(tools,
             add_action(
                 menu, "export", "&Export…", Qt::CTRL | Qt::SHIFT | Qt::Key_E,
                 [this] { export_figure(ExportView::timeline); }, Needs::any_file),
             "export", {});
    add_action(
        menu, "export_graph", "Export Gra&ph…", Qt::CTRL | Qt::SHIFT | Qt::Key_G,
        [this] { export_graph_as(); }, Needs::graph);
    add_action(
        menu, "export_report", "Export &HTML Report…", {}, [this] { export_figure(ExportView::report); },
        Needs::timeline);
    add_action(menu, "copy_report", "Copy Findings as &Markdown", Qt::CTRL | Qt::SHIFT | Qt::Key_C, [this] {
        QGuiApplication::clipboard()->setText(
            QString::fromStdString(check_markdown(session_.document()->capture)));
        statusBar()->showMessage("Copied the findings.", 4000);
    });
    menu->addSeparator();
    add_action(
        menu, "settings", "Settin&gs…", Qt::CTRL | Qt::Key_Comma,
        [this] { (new SettingsDialog(session_, this))->open(); }, Needs::nothing);
    add_action(menu, "restart_engine", "Restart E&ngine", {}, [this] { session_.engine().restart(); });
    menu->addSeparator();
    add_action(menu, "close", "C&lose", Qt::CTRL | Qt::Key_W, [this] { close_front(); }, Needs::anything);
    add_action(menu, "quit", "&Quit", Qt::CTRL | Qt::Key_Q, [this] { close(); }, Needs::nothing);
    tools->addSeparator();
}

void MainWindow::list_recent_files() {
    recent_menu_->clear();
    for (const QString& path : settings::recent_files()) {
        recent_menu_->addAction(QString(path).replace("&", "&&"), this, [this, path] { open_file(path); });
    }
    recent_menu_->setEnabled(!recent_menu_->isEmpty());
}

void MainWindow::build_go_menu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&Go");
    add_action(
        menu, "find", "&Find…", QKeySequence::Find,
        [this] {
            if (auto* page = dynamic_cast<TimelinePanel*>(pages_->currentWidget())) {
                page->start_search();
            } else {
                session_.document() ? workspace_->start_search() : dump_page_->graph().start_search();
            }
        },
        Needs::any_file);
    add_debug_places(menu);
    menu->addSeparator();
    const auto to_problem = [this](int direction) {
        workspace_->show_problems();
        session_.step_finding(direction);
    };
    const auto to_difference = [this](int direction) {
        workspace_->show_diff();
        session_.step_difference(direction);
    };
    add_tool(tools,
             add_action(menu, "next_problem", "Next &Problem", Qt::Key_F8, std::bind_front(to_problem, 1)),
             "problem", "Next Problem");
    add_action(menu, "previous_problem", "Previous P&roblem", Qt::SHIFT | Qt::Key_F8,
               std::bind_front(to_problem, -1));
    add_tool(tools,
             add_action(menu, "next_difference", "Next &Difference", Qt::Key_F7,
                        std::bind_front(to_difference, 1)),
             "difference", "Next Difference");
    add_action(menu, "previous_difference", "Previous D&ifference", Qt::SHIFT | Qt::Key_F7,
               std::bind_front(to_difference, -1));
    tools->addSeparator();
    add_tool(tools,
             add_action(
                 menu, "fit", "Fit &All", Qt::CTRL | Qt::Key_0,
                 [this] {
                     if (dynamic_cast<TimelinePanel*>(pages_->currentWidget()) != nullptr) {
                         timeline()->show_all();
                     } else {
                         session_.document() ? workspace_->fit_graph() : dump_page_->graph().view()->fit();
                     }
                 },
                 Needs::any_file),
             "fit", "Fit");
}

}  // namespace graphstep
