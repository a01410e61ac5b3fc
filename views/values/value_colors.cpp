#include "views/values/value_colors.h"

#include <cmath>

#include "views/theme/theme.h"

namespace graphstep {

QColor value_color(double share) {
    // Activations have a few large values, so a straight ramp would leave most cells blank.
    return tint(share < 0 ? colors().negative : colors().positive,
                std::pow(std::min(std::abs(share), 1.0), 0.7));
}

}  // namespace graphstep
