#pragma once

#include <QFont>
#include <QObject>

#include <functional>

#include "views/theme/colors.h"
#include "views/theme/icons.h"

namespace graphstep {

enum class Theme { system, light, dark };

/// Sets the application's style and icon, and the remembered theme.
void apply_theme();
Theme chosen_theme();
/// Applies and remembers it.
void choose_theme(Theme theme);
/// For what keeps colours between paints. Everything is repainted anyway.
void on_theme_change(QObject* context, std::function<void()> action);

QFont code_font();
/// The width of a thin line that covers whole pixels, so that all such lines are alike at a scale of 1.5.
double hairline(double device_pixel_ratio);

}  // namespace graphstep
