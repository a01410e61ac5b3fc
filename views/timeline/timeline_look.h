#pragma once

#include <QColor>
#include <QFont>

#include "core/timeline/timeline.h"

namespace graphstep {

struct TimelinePalette {
    static TimelinePalette for_screen();
    /// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
    static TimelinePalette for_color_print();
    /// Kinds share a grey only where their rows tell them apart.
    static TimelinePalette for_grey_print();

    QRgb fill_of(const Labels& labels, LabelId label) const;
    QRgb& operator[](SliceKind kind) { return fills.at(static_cast<int>(kind)); }
    QRgb operator[](SliceKind kind) const { return fills.at(static_cast<int>(kind)); }

    std::array<QRgb, slice_kinds> fills{};
    /// For slices of no known kind, by their names.
    std::vector<QRgb> by_name;
    std::array<QColor, arrow_kinds.size()> arrows;
    QColor critical;
    QColor marker;
    QColor paper;
    QColor ink;
    QColor muted;
    QColor rule;
};

struct TimelineLook {
    QFont font;
    TimelinePalette palette;
    /// The finest thing to draw, in the painter's units: a pixel of the screen, half a point of a figure.
    double pixel = 1;
    bool is_figure = false;
    /// On a screen, the width of rules and of the gaps between slices.
    double hairline = 1;

    double text_height() const;
    QFont bold() const;
};

/// Maps shown time to x.
struct TimeScale {
    double left = 0;
    double right = 1;
    double start_ns = 0;
    double end_ns = 1;

    double width() const { return std::max(right - left, 1.0); }
    double ns_per_x() const { return std::max(end_ns - start_ns, 1.0) / width(); }
    double x_of(double ns) const { return left + (ns - start_ns) / ns_per_x(); }
    double ns_at(double x) const { return start_ns + (x - left) * ns_per_x(); }
    /// The same, kept within the ends.
    double clamped_x(double ns) const { return std::clamp(x_of(ns), left, left + width()); }
};

}  // namespace graphstep
