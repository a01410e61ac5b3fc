#include "views/focus/panel_cycle.h"

#include <QAbstractItemView>
#include <QApplication>
#include <QContextMenuEvent>
#include <QLineEdit>
#include <QTabWidget>

#include <algorithm>

#include "views/keys/view_keys.h"

namespace graphstep {
namespace {

constexpr const char* panel_property = "is_panel";

bool takes_focus(const QWidget* widget) {
    return widget->isVisible() && widget->isEnabled() && (widget->focusPolicy() & Qt::TabFocus) != 0;
}

int area_of(const QWidget* widget) {
    return widget->width() * widget->height();
}

QWidget* focus_target(QWidget* panel) {
    // A tab widget's proxy is its bar, which Tab reaches.
    if (panel->focusProxy() != nullptr && qobject_cast<QTabWidget*>(panel) == nullptr) {
        return panel->focusProxy();
    }
    QList<QWidget*> inside = panel->findChildren<QWidget*>();
    inside.prepend(panel);
    inside.removeIf(std::not_fn(takes_focus));
    // The first of the largest, or of the fields.
    const auto best = std::ranges::max_element(
        inside, {}, [](const QWidget* widget) { return is_view(widget) ? area_of(widget) : 0; });
    return best == inside.end() ? nullptr : *best;
}

}  // namespace

bool is_view(const QWidget* widget) {
    return qobject_cast<const QAbstractScrollArea*>(widget) != nullptr ||
           (qobject_cast<const QLineEdit*>(widget) == nullptr &&
            widget->findChild<ViewKeys*>(Qt::FindDirectChildrenOnly) != nullptr);
}

void mark_as_panel(QWidget* panel) {
    panel->setProperty(panel_property, true);
}

void focus_panel(QWidget* panel) {
    if (QWidget* target = focus_target(panel)) {
        target->setFocus(Qt::ShortcutFocusReason);
    }
}

void focus_next_panel(QWidget& window, int direction) {
    QList<QWidget*> panels = window.findChildren<QWidget*>();
    // A dock behind another's tab counts as visible, but lies outside the window.
    panels.removeIf([&](QWidget* panel) {
        return !panel->property(panel_property).toBool() || !panel->isVisible() ||
               !window.rect().intersects({panel->mapTo(&window, QPoint()), panel->size()}) ||
               focus_target(panel) == nullptr;
    });
    if (panels.isEmpty()) {
        return;
    }
    std::ranges::sort(panels, {}, [&](const QWidget* panel) {
        const QPoint corner = panel->mapTo(&window, QPoint());
        return std::pair(corner.x(), corner.y());
    });
    const auto current = std::ranges::find_if(
        panels, [&](const QWidget* panel) { return panel->isAncestorOf(window.focusWidget()); });
    const qsizetype from = current != panels.end() ? current - panels.begin() : direction > 0 ? -1 : 0;
    focus_panel(panels[(from + direction + panels.size()) % panels.size()]);
}

void open_context_menu(QWidget& window) {
    if (QWidget* widget = window.focusWidget()) {
        const auto* list = qobject_cast<QAbstractItemView*>(widget);
        const QPoint at = list != nullptr && list->currentIndex().isValid()
                              ? list->viewport()->mapToParent(list->visualRect(list->currentIndex()).center())
                              : widget->rect().center();
        // Some menus run an event loop of their own, which must not hold up the caller.
        QCoreApplication::postEvent(
            widget, new QContextMenuEvent(QContextMenuEvent::Keyboard, at, widget->mapToGlobal(at)));
    }
}

}  // namespace graphstep
