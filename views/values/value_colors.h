#pragma once

#include <QColor>

namespace graphstep {

/// The same in the grid, the heat map and the histogram. `share` runs from -1, blue, through the paper's
/// colour to 1, orange.
QColor value_color(double share);

}  // namespace graphstep
