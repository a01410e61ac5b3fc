#pragma once

#include <QColor>
#include <QFont>
#include <QIcon>

#include "core/analysis/diff/run_diff.h"
#include "core/trace/finding.h"

namespace graphstep {

/// resources/window.qss repeats those that style sheets need.
namespace colors {
inline constexpr QColor ink{0x1c, 0x23, 0x30};
inline constexpr QColor muted{0x5b, 0x64, 0x74};
inline constexpr QColor faint{0x98, 0xa1, 0xb0};
inline constexpr QColor rule{0xd8, 0xdc, 0xe3};
inline constexpr QColor paper{0xff, 0xff, 0xff};
inline constexpr QColor canvas{0xf9, 0xfa, 0xfc};
inline constexpr QColor chrome{0xf4, 0xf5, 0xf8};
inline constexpr QColor accent{0x24, 0x57, 0xc5};
inline constexpr QColor selection{0xdc, 0xe7, 0xfd};
inline constexpr QColor current{0xff, 0xf1, 0xc2};
inline constexpr QColor good{0x1d, 0x7d, 0x46};
inline constexpr QColor error{0xc0, 0x2b, 0x2b};
inline constexpr QColor warning{0xb2, 0x6b, 0x00};
inline constexpr QColor forward{0x5b, 0x8d, 0xe6};
inline constexpr QColor backward{0xe0, 0x8f, 0x45};
inline constexpr QColor module{0xdf, 0xe5, 0xf0};
inline constexpr QColor difference{0x8a, 0x4b, 0xc9};
}  // namespace colors

/// Sets the application's style, palette and icon.
void apply_theme();

QIcon icon(const QString& name, QColor color = colors::muted);
QIcon severity_icon(Severity severity);
QColor severity_color(Severity severity);
QColor change_color(Hunk::Kind kind);
/// They repeat after ten.
QColor stream_color(int stream);
/// `amount` of the colour on white.
QColor tint(QColor color, double amount);
QFont code_font();

}  // namespace graphstep
