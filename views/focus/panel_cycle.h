#pragma once

class QWidget;

namespace graphstep {

/// Makes it a stop for `focus_next_panel`.
void mark_as_panel(QWidget* panel);
/// Gives the focus to the panel's main view, or else to its first field.
void focus_panel(QWidget* panel);
/// Among those in sight, column by column. `direction` is -1 or 1.
void focus_next_panel(QWidget& window, int direction);
/// Does for the widget with the focus what the Menu key does, which many keyboards lack.
void open_context_menu(QWidget& window);
/// Whether it shows data, as against a button or a field.
bool is_view(const QWidget* widget);

}  // namespace graphstep
