#include "views/keys/command_list.h"

#include <QMenu>
#include <QMenuBar>
#include <QRegularExpression>

#include <algorithm>

#include "views/keys/view_keys.h"

namespace graphstep {
namespace {

void collect_commands(const QList<QAction*>& actions, const QString& place, std::vector<Command>& commands) {
    for (QAction* action : actions) {
        if (const QMenu* menu = QMenu::menuInAction(action)) {
            collect_commands(menu->actions(), (place.isEmpty() ? "" : place + " ▸ ") + title_of(*action),
                             commands);
        } else if (!action->isSeparator()) {
            commands.push_back(
                {place, title_of(*action), action->shortcuts(), action, [action] { action->trigger(); }});
        }
    }
}

}  // namespace

QString Command::keys_text() const {
    QStringList texts;
    for (const QKeySequence& sequence : keys) {
        texts.append(sequence.toString(QKeySequence::NativeText).replace("Return", "Enter"));
    }
    texts.removeDuplicates();
    return texts.join("  or  ");
}

QString title_of(const QAction& action) {
    static const QRegularExpression mnemonic("&(.)");
    return action.text().replace(mnemonic, "\\1");
}

std::vector<Command> menu_commands(const QWidget& window) {
    std::vector<Command> commands;
    if (const auto* bar = window.findChild<QMenuBar*>(Qt::FindDirectChildrenOnly)) {
        collect_commands(bar->actions(), {}, commands);
    }
    return commands;
}

std::vector<Command> view_commands(const QWidget& view) {
    std::vector<Command> commands;
    for (const ViewKeys* table : view.findChildren<ViewKeys*>(Qt::FindDirectChildrenOnly)) {
        for (const ViewKeys::Binding& binding : table->bindings()) {
            commands.push_back({table->title(),
                                binding.description,
                                {binding.keys.begin(), binding.keys.end()},
                                nullptr,
                                std::bind_front(binding.action, binding.keys.front())});
        }
    }
    if (!view.accessibleName().isEmpty() && view.contextMenuPolicy() == Qt::ActionsContextMenu) {
        collect_commands(view.actions(), view.accessibleName(), commands);
    }
    return commands;
}

std::vector<Command> all_view_commands(const QWidget& window) {
    std::vector<Command> commands;
    for (const QWidget* view : window.findChildren<QWidget*>()) {
        for (Command& command : view_commands(*view)) {
            if (!command.keys.isEmpty() &&
                std::ranges::count(commands, command.full_title(), &Command::full_title) == 0) {
                commands.push_back(std::move(command));
            }
        }
    }
    std::ranges::stable_sort(commands, {}, &Command::place);
    return commands;
}

QString with_commands_named(QString text, const QWidget& window) {
    for (const Command& command : text.contains('{') ? menu_commands(window) : std::vector<Command>()) {
        text.replace('{' + command.action->objectName() + '}',
                     command.full_title().remove("…") +
                         (command.keys.isEmpty() ? "" : " (" + command.keys_text() + ")"));
    }
    return text;
}

}  // namespace graphstep
