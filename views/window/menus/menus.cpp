#include "views/window/menus/menus.h"

#include <QMenu>
#include <QToolBar>

#include "views/commands/key_bindings.h"
#include "views/graph/dump_page.h"
#include "views/program/run_page.h"
#include "views/start/start_page.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/workspace.h"

namespace graphstep {

Menus::Menus(const WindowParts& parts, Targets targets) : parts_(parts), targets_(std::move(targets)) {
    QToolBar* tools = parts_.window.addToolBar("Tools");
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
    load_key_bindings(parts_.window);
    connect(&parts.pages, &Pages::front_changed, this, &Menus::enable_actions);
}

QAction* Menus::add_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                           std::function<void()> action, Needs needs) {
    QAction* made = menu->addAction(text, keys, this, std::move(action));
    made->setObjectName(name);
    if (needs != Needs::nothing) {
        needs_of_actions_.emplace_back(made, needs);
    }
    return made;
}

QAction* Menus::add_op_action(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys,
                              std::function<void()> action, const std::function<bool()>& possible) {
    QAction* made = add_action(menu, name, text, keys, std::move(action), Needs::nothing);
    const auto update = [this, made, possible] {
        made->setEnabled(parts_.session.node() != no_id && !parts_.pages.is_run_in_front() &&
                         (!possible || possible()));
    };
    connect(&parts_.session.inspection(), &Inspection::values_changed, made, update);
    connect(&parts_.pages, &QStackedWidget::currentChanged, made, update);
    update();
    return made;
}

void Menus::keep_keys_in_tooltip(QAction* action, const QString& text) {
    const auto update = [action, text] {
        action->setToolTip(text + "  " + action->shortcut().toString(QKeySequence::NativeText));
    };
    connect(action, &QAction::changed, action, update);
    update();
}

void Menus::add_tool(QToolBar* tools, QAction* action, const QString& icon_name, const QString& label) {
    action->setIcon(icon_name.isEmpty() ? QIcon() : icon(icon_name));
    action->setIconText(label);
    action->setPriority(label.isEmpty() ? QAction::LowPriority : QAction::NormalPriority);
    keep_keys_in_tooltip(action, title_of(*action).remove("…"));
    tools->addAction(action);
}

void Menus::enable_actions() {
    const Pages& pages = parts_.pages;
    const QWidget* page = pages.currentWidget();
    for (const auto& [action, needs] : needs_of_actions_) {
        action->setEnabled(
            page == &pages.workspace() || (page != &pages.start() && needs == Needs::anything) ||
            (page != &pages.start() && page != &pages.run_page() && needs == Needs::any_view) ||
            (page == &pages.run_page() && needs == Needs::capture_or_run) ||
            (page == &pages.trace_page() && (needs == Needs::timeline || needs == Needs::any_file)) ||
            (page == &pages.dump() && (needs == Needs::graph || needs == Needs::any_file)));
    }
}

}  // namespace graphstep
