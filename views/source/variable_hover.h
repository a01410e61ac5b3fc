#pragma once

#include <QPoint>

#include "views/session/session.h"

namespace graphstep {

/// The dotted name in `line` that ends with the word at `column`: "self.fc" for a column in "fc" of
/// "self.fc.weight". Empty if there is no word.
QString name_at(const QString& line, qsizetype column);

/// Shows the variable's shape in a tooltip at once, and its figures when the engine has them. Returns false
/// if the name stands for no tensor at the selection.
bool show_variable_tooltip(Session& session, const QString& name, QWidget* over, QPoint screen_position);

}  // namespace graphstep
