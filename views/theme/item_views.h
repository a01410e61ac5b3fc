#pragma once

#include <QString>

#include <functional>

#include "views/theme/colors.h"

class QAbstractItemView;
class QTreeView;
class QTreeWidgetItem;
class QWidget;

namespace graphstep {

/// Has its cells use `elided` and `set_text_color`. The theme does this to every list and tree.
void style_cells(QTreeView* view);

/// Unlike a brush, it follows the theme.
void set_text_color(QTreeWidgetItem* item, int column, ColorRole color);
/// Says what a view is for while it has no rows. An action's name in braces becomes its menu and keys.
void set_empty_hint(QAbstractItemView* view, const QString& hint);
/// For views that paint themselves.
void paint_hint(QWidget* canvas, const QString& hint);
/// Has Delete, and the context menu, call `remove` while the list has a current row.
void add_remove_action(QAbstractItemView* list, std::function<void()> remove);
/// Puts in the context menu what a click on a heading does.
void add_sort_menu(QTreeView* table);

}  // namespace graphstep
