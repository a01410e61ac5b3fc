#pragma once

#include "views/keys/command_list.h"

namespace graphstep {

// The user's own keys for the actions in the window's menus. They are remembered by the actions' names.

/// Takes the actions' present keys as their defaults. What is remembered but cannot be bound is ignored.
void load_key_bindings(const QWidget& window);
bool can_rebind(const Command& command);
/// An empty `keys` unbinds. Returns why nothing was changed, or else an empty string.
QString rebind(const QWidget& window, QAction& action, const QKeySequence& keys);
void reset_key_bindings(const QWidget& window);

}  // namespace graphstep
