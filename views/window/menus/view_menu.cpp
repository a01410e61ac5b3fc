#include <QActionGroup>
#include <QDockWidget>
#include <QMenuBar>
#include <QToolBar>

#include "views/commands/command_palette.h"
#include "views/focus/panel_cycle.h"
#include "views/replay_bar/replay_bar.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/menus/menus.h"
#include "views/window/workspace.h"

namespace graphstep {

void Menus::build_view_menu() {
    QMenu* menu = parts_.window.menuBar()->addMenu("&View");
    add_action(
        menu, "palette", "&Command Palette…", Qt::CTRL | Qt::SHIFT | Qt::Key_P,
        [this] {
            list_recent();
            new CommandPalette(&parts_.window);
        },
        Needs::nothing);
    menu->addSeparator();
    add_layout_actions(menu);
    menu->addSeparator();
    add_panel_actions(menu);
    menu->addSeparator();
    add_action(menu, "enlarge_panel", "&Enlarge or Restore the Panel", Qt::CTRL | Qt::Key_M, [this] {
        expand_->isChecked() ? expand_->trigger() : parts_.pages.workspace().toggle_enlargement();
    });
    expand_ =
        add_action(menu, "expand_timeline", "E&xpand the Timeline", Qt::CTRL | Qt::SHIFT | Qt::Key_T, [this] {
            parts_.pages.setCurrentWidget(expand_->isChecked()
                                              ? static_cast<QWidget*>(&parts_.pages.expanded_timeline())
                                              : &parts_.pages.workspace());
            (expand_->isChecked() ? parts_.pages.expanded_timeline()
                                  : parts_.pages.workspace().timeline_panel())
                .setFocus();
        });
    expand_->setCheckable(true);
    connect(&parts_.pages, &Pages::front_changed, this, [this] { expand_->setChecked(false); });
    expand_->setIconText("Expand");
    parts_.pages.expanded_timeline().add_button(expand_);
    parts_.pages.workspace().timeline_panel().add_button(expand_);
    add_action(menu, "reset_layout", "&Reset Layout", {}, targets_.reset_layout);
    menu->addSeparator();
    add_theme_actions(menu->addMenu("&Theme"));
}

void Menus::add_layout_actions(QMenu* menu) {
    Workspace& workspace = parts_.pages.workspace();
    auto* group = new QActionGroup(menu);
    for (const auto& [name, title, layout] :
         {std::tuple("layout_diagnose", "&Diagnose", Workspace::Layout::diagnose),
          std::tuple("layout_values", "&Values", Workspace::Layout::values),
          std::tuple("layout_performance", "Per&formance", Workspace::Layout::performance)}) {
        QAction* action = group->addAction(
            add_action(menu, name, QString(title) + " Layout",
                       Qt::CTRL | Qt::ALT | static_cast<Qt::Key>(Qt::Key_1 + static_cast<int>(layout)),
                       [&workspace, layout] { workspace.choose_layout(layout); }));
        action->setCheckable(true);
        action->setIconText(QString(title).remove('&'));
        keep_keys_in_tooltip(action, action->iconText() + " layout");
        targets_.replay_bar.add_button(action);
        connect(&workspace, &Workspace::layout_changed, action,
                [&workspace, action, layout] { action->setChecked(workspace.chosen_layout() == layout); });
    }
}

void Menus::add_panel_actions(QMenu* menu) {
    static const QStringList numbered{"Ops",    "Graph", "Inspector", "Timeline",   "Problems",
                                      "Source", "Diff",  "Compare",   "Breakpoints"};
    QMenu* places = menu->addMenu("&Go to Panel");
    for (const auto& [title, go] : parts_.pages.workspace().ways_to_panels()) {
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
    for (const QDockWidget* dock : parts_.pages.workspace().docks()) {
        dock->toggleViewAction()->setObjectName("show_" + dock->objectName());
        switches->addAction(dock->toggleViewAction());
        needs_of_actions_.emplace_back(dock->toggleViewAction(), Needs::capture);
    }
    QAction* log = targets_.log_dock.toggleViewAction();
    log->setObjectName("show_log");
    log->setText("&Log");
    log->setShortcut(Qt::CTRL | Qt::SHIFT | Qt::Key_L);
    menu->addAction(log);
    // F6 alone steps over a module.
    add_action(
        menu, "next_panel", "&Next Panel", Qt::CTRL | Qt::Key_F6,
        [this] { focus_next_panel(parts_.window, 1); }, Needs::nothing);
    add_action(
        menu, "previous_panel", "&Previous Panel", Qt::CTRL | Qt::SHIFT | Qt::Key_F6,
        [this] { focus_next_panel(parts_.window, -1); }, Needs::nothing);
    add_action(
        menu, "context_menu", "Context &Menu", Qt::CTRL | Qt::Key_Period,
        [this] { open_context_menu(parts_.window); }, Needs::nothing);
}

void Menus::add_theme_actions(QMenu* menu) {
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

}  // namespace graphstep
