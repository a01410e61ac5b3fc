#include "views/keys/view_keys.h"

#include <QKeyEvent>
#include <QWidget>

namespace graphstep {

QKeyCombination plain_keys(const QKeyEvent& event) {
    const auto key = event.key() == Qt::Key_Enter ? Qt::Key_Return : static_cast<Qt::Key>(event.key());
    Qt::KeyboardModifiers modifiers =
        event.modifiers() & (Qt::ShiftModifier | Qt::ControlModifier | Qt::AltModifier | Qt::MetaModifier);
    if (key < Qt::Key_nobreakspace && !QChar::isLetter(static_cast<char32_t>(key))) {
        modifiers.setFlag(Qt::ShiftModifier, false);
    }
    return QKeyCombination(modifiers, key);
}

ViewKeys::ViewKeys(QWidget* view, QString title) : QObject(view), title_(std::move(title)) {
    view->installEventFilter(this);
}

void ViewKeys::add(const QList<QKeyCombination>& keys, const QString& description,
                   std::function<void()> action, std::function<bool()> overrides_window) {
    bindings_.push_back({keys, description,
                         [action = std::move(action)](QKeyCombination /*pressed*/) { action(); },
                         std::move(overrides_window)});
}

void ViewKeys::add_arrows(const QString& description, std::function<void(int, int)> move,
                          Qt::KeyboardModifiers modifiers) {
    bindings_.push_back({{modifiers | Qt::Key_Left, modifiers | Qt::Key_Right, modifiers | Qt::Key_Up,
                          modifiers | Qt::Key_Down},
                         description,
                         [move = std::move(move)](QKeyCombination pressed) {
                             const auto step = [&](Qt::Key back, Qt::Key on) {
                                 return pressed.key() == on ? 1 : pressed.key() == back ? -1 : 0;
                             };
                             move(step(Qt::Key_Left, Qt::Key_Right), step(Qt::Key_Up, Qt::Key_Down));
                         }});
}

bool ViewKeys::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (event->type() != QEvent::KeyPress && event->type() != QEvent::ShortcutOverride) {
        return false;
    }
    const QKeyCombination pressed = plain_keys(*static_cast<QKeyEvent*>(event));
    const auto binding =
        std::ranges::find_if(bindings_, [&](const Binding& one) { return one.keys.contains(pressed); });
    if (binding == bindings_.end()) {
        return false;
    }
    if (event->type() == QEvent::KeyPress) {
        binding->action(pressed);
    } else if (!binding->overrides_window || !binding->overrides_window()) {
        return false;
    }
    event->accept();
    return true;
}

}  // namespace graphstep
