#pragma once

#include <QColor>

// The colours of values, the same in the grid, the heat map and the histogram.
namespace graphstep {

namespace colors {
inline constexpr QColor nan{0xe0, 0x1b, 0xc2};
inline constexpr QColor infinity{0x10, 0x12, 0x18};
}  // namespace colors

/// `share` runs from -1, blue, through white to 1, orange.
QColor value_color(double share);

}  // namespace graphstep
