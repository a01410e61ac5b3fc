#include "views/values/value_colors.h"

#include <cmath>

#include "views/theme/theme.h"

namespace graphstep {

QColor value_color(double share) {
    constexpr QColor negative{0x1f, 0x5f, 0xd0};
    constexpr QColor positive{0xdd, 0x6b, 0x08};
    // Activations have a few large values, so a straight ramp would leave most cells white.
    return tint(share < 0 ? negative : positive, std::pow(std::min(std::abs(share), 1.0), 0.7));
}

}  // namespace graphstep
