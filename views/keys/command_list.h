#pragma once

#include <QAction>

#include <functional>
#include <vector>

namespace graphstep {

/// Something that the user can ask for, as the palette and the shortcut sheet list it.
struct Command {
    /// "View ▸ Theme", or the view that it works in.
    QString place;
    QString title;
    QList<QKeySequence> keys;
    /// Null for a view's own key.
    QAction* action = nullptr;
    std::function<void()> run;

    bool is_enabled() const { return action == nullptr || action->isEnabled(); }
    QString full_title() const { return place + " ▸ " + title; }
    QString keys_text() const;
};

/// Without the mark of its mnemonic.
QString title_of(const QAction& action);
/// All that is in the window's menus, in their order.
std::vector<Command> menu_commands(const QWidget& window);
/// The keys of one widget: its `ViewKeys`, and the actions of a list that has an accessible name.
std::vector<Command> view_commands(const QWidget& view);
/// Those of all the window's views, each once.
std::vector<Command> all_view_commands(const QWidget& window);
/// Puts the menu, the title and the present keys of an action in the place of each {name}.
QString with_commands_named(QString text, const QWidget& window);

}  // namespace graphstep
