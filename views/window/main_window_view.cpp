// The View and Help menus, and the layout that the window remembers.

#include <QActionGroup>
#include <QDockWidget>
#include <QMenuBar>
#include <QMessageBox>
#include <QScreen>
#include <QStackedWidget>

#include "core/base/installation.h"
#include "views/commands/command_palette.h"
#include "views/commands/shortcut_sheet.h"
#include "views/focus/panel_cycle.h"
#include "views/log/log_panel.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/main_window.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

constexpr QSize first_window_size(1600, 1000);
constexpr int first_log_height = 170;

}  // namespace

void MainWindow::build_log_dock() {
    log_dock_ = new QDockWidget("Log", this);
    log_dock_->setObjectName("log_dock");
    log_dock_->setFeatures(QDockWidget::DockWidgetClosable);
    log_dock_->setWidget(new LogPanel);
    mark_as_panel(log_dock_->widget());
    addDockWidget(Qt::BottomDockWidgetArea, log_dock_);
    resizeDocks({log_dock_}, {first_log_height}, Qt::Vertical);
    log_dock_->hide();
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
    workspace_->remember_layout();
}

void MainWindow::build_view_menu() {
    QMenu* menu = menuBar()->addMenu("&View");
    add_action(
        menu, "palette", "&Command Palette…", Qt::CTRL | Qt::SHIFT | Qt::Key_P,
        [this] {
            list_recent_files();
            new CommandPalette(this);
        },
        Needs::nothing);
    menu->addSeparator();
    add_panel_actions(menu);
    menu->addSeparator();
    add_action(menu, "enlarge_panel", "&Enlarge or Restore the Panel", Qt::CTRL | Qt::Key_M,
               [this] { expand_->isChecked() ? expand_->trigger() : workspace_->toggle_enlargement(); });
    expand_ =
        add_action(menu, "expand_timeline", "E&xpand the Timeline", Qt::CTRL | Qt::SHIFT | Qt::Key_T, [this] {
            pages_->setCurrentWidget(expand_->isChecked() ? static_cast<QWidget*>(expanded_page_)
                                                          : workspace_);
            (expand_->isChecked() ? *expanded_page_ : workspace_->timeline_panel()).setFocus();
        });
    expand_->setCheckable(true);
    expand_->setIconText("Expand");
    expanded_page_->add_button(expand_);
    workspace_->timeline_panel().add_button(expand_);
    add_action(menu, "reset_layout", "&Reset Layout", {}, [this] {
        resizeDocks({log_dock_}, {first_log_height}, Qt::Vertical);
        log_dock_->hide();
        centralWidget()->layout()->activate();
        workspace_->reset_layout();
    });
    menu->addSeparator();
    add_theme_actions(menu->addMenu("&Theme"));
}

void MainWindow::add_panel_actions(QMenu* menu) {
    static const QStringList numbered{"Ops",    "Graph", "Inspector", "Timeline",   "Problems",
                                      "Source", "Diff",  "Compare",   "Breakpoints"};
    QMenu* places = menu->addMenu("&Go to Panel");
    for (const auto& [title, go] : workspace_->ways_to_panels()) {
        const qsizetype number = numbered.indexOf(title);
        add_action(places, qPrintable("go_to_" + title.toLower()), title,
                   number < 0 ? QKeySequence() : Qt::CTRL | static_cast<Qt::Key>(Qt::Key_1 + number),
                   [this, go] {
                       if (expand_->isChecked()) {
                           expand_->trigger();
                       }
                       go();
                   });
    }
    QMenu* switches = menu->addMenu("&Show Panel");
    for (const QDockWidget* dock : workspace_->docks()) {
        dock->toggleViewAction()->setObjectName("show_" + dock->objectName());
        switches->addAction(dock->toggleViewAction());
        needy_actions_.emplace_back(dock->toggleViewAction(), Needs::capture);
    }
    QAction* log = log_dock_->toggleViewAction();
    log->setObjectName("show_log");
    log->setText("&Log");
    log->setShortcut(Qt::CTRL | Qt::SHIFT | Qt::Key_L);
    menu->addAction(log);
    // F6 alone steps over a module.
    add_action(
        menu, "next_panel", "&Next Panel", Qt::CTRL | Qt::Key_F6, [this] { focus_next_panel(*this, 1); },
        Needs::nothing);
    add_action(
        menu, "previous_panel", "&Previous Panel", Qt::CTRL | Qt::SHIFT | Qt::Key_F6,
        [this] { focus_next_panel(*this, -1); }, Needs::nothing);
    add_action(
        menu, "context_menu", "Context &Menu", Qt::CTRL | Qt::Key_Period,
        [this] { open_context_menu(*this); }, Needs::nothing);
}

void MainWindow::add_theme_actions(QMenu* menu) {
    auto* group = new QActionGroup(menu);
    for (const auto& [name, title, theme] : {std::tuple("theme_system", "Follow the &System", Theme::system),
                                             std::tuple("theme_light", "&Light", Theme::light),
                                             std::tuple("theme_dark", "&Dark", Theme::dark)}) {
        QAction* action = group->addAction(
            add_action(menu, name, title, {}, std::bind_front(choose_theme, theme), Needs::nothing));
        action->setCheckable(true);
        action->setChecked(theme == chosen_theme());
    }
}

void MainWindow::build_help_menu() {
    QMenu* menu = menuBar()->addMenu("&Help");
    add_action(
        menu, "shortcuts", "&Keyboard Shortcuts", {}, [this] { (new ShortcutSheet(this))->open(); },
        Needs::nothing)
        ->setShortcuts({Qt::Key_F1, Qt::Key_Question});
    add_action(
        menu, "about", "&About graphstep", {},
        [this] {
            QMessageBox::about(
                this, "About graphstep",
                qt("graphstep " + version() + "\nA debugger for captured and replayed PyTorch execution."));
        },
        Needs::nothing);
}

}  // namespace graphstep
