#include "views/commands/key_bindings.h"

#include <QMenuBar>
#include <QSettings>

namespace graphstep {
namespace {

constexpr const char* default_keys_property = "default_keys";

QList<QKeySequence> default_keys(const QAction& action) {
    return action.property(default_keys_property).value<QList<QKeySequence>>();
}

bool moves_in_views(QKeyCombination keys) {
    static const QList<Qt::Key> moves{Qt::Key_Tab,      Qt::Key_Backtab, Qt::Key_Return, Qt::Key_Enter,
                                      Qt::Key_Space,    Qt::Key_Left,    Qt::Key_Right,  Qt::Key_Up,
                                      Qt::Key_Down,     Qt::Key_Home,    Qt::Key_End,    Qt::Key_PageUp,
                                      Qt::Key_PageDown, Qt::Key_Menu};
    return moves.contains(keys.key()) &&
           !keys.keyboardModifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier | Qt::MetaModifier);
}

QString problem_with(const QWidget& window, const QAction& action, const QKeySequence& keys) {
    if (keys.isEmpty()) {
        return {};
    }
    const QString name = keys.toString(QKeySequence::NativeText);
    if (keys.count() > 1 || keys[0].key() == Qt::Key_unknown || moves_in_views(keys[0])) {
        return name + " cannot be a shortcut.";
    }
    std::vector<Command> others = menu_commands(window);
    if (!default_keys(action).contains(keys)) {
        std::ranges::move(all_view_commands(window), std::back_inserter(others));
    }
    for (const Command& other : others) {
        if (other.action != &action && other.keys.contains(keys)) {
            return name + " is taken by " + other.full_title().remove("…") + ".";
        }
    }
    for (const QAction* menu : window.findChild<QMenuBar*>()->actions()) {
        if (QKeySequence::mnemonic(menu->text()) == keys) {
            return name + " opens the " + title_of(*menu) + " menu.";
        }
    }
    return {};
}

}  // namespace

bool can_rebind(const Command& command) {
    return command.action != nullptr && command.action->property(default_keys_property).isValid();
}

void load_key_bindings(const QWidget& window) {
    std::vector<std::pair<QAction*, QKeySequence>> wanted;
    for (const Command& command : menu_commands(window)) {
        if (const QString name = command.action->objectName(); !name.isEmpty()) {
            command.action->setProperty(default_keys_property, QVariant::fromValue(command.keys));
            if (const QVariant stored = QSettings().value("keys/" + name); stored.isValid()) {
                wanted.emplace_back(command.action,
                                    QKeySequence(stored.toString(), QKeySequence::PortableText));
                // All give up their keys first, since two may have swapped them.
                command.action->setShortcuts(QList<QKeySequence>());
            }
        }
    }
    for (const auto& [action, keys] : wanted) {
        for (const QKeySequence& choice : {keys, default_keys(*action).value(0)}) {
            if (problem_with(window, *action, choice).isEmpty()) {
                action->setShortcut(choice);
                break;
            }
        }
    }
}

QString rebind(const QWidget& window, QAction& action, const QKeySequence& keys) {
    QString problem = problem_with(window, action, keys);
    if (problem.isEmpty()) {
        action.setShortcut(keys);
        QSettings().setValue("keys/" + action.objectName(), keys.toString(QKeySequence::PortableText));
    }
    return problem;
}

void reset_key_bindings(const QWidget& window) {
    QSettings().remove("keys");
    for (const Command& command : menu_commands(window)) {
        if (can_rebind(command)) {
            command.action->setShortcuts(default_keys(*command.action));
        }
    }
}

}  // namespace graphstep
