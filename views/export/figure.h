#pragma once

#include <QImage>
#include <QPainter>

#include <functional>

#include "core/export/figure_settings.h"
#include "views/timeline/timeline_look.h"

namespace graphstep {

/// A picture of a physical size, which is painted the same in every format. Its unit is a quarter of a point.
/// Its functions throw `InputError`, and any thread may call them.
struct Figure {
    static constexpr double units_per_inch = 288;
    static constexpr double units_per_point = 4;

    /// The font and the palette.
    static TimelineLook look_for(const FigureSettings& settings);
    /// In whole points, which is all that a PDF page may have in Qt.
    static double width_for(const FigureSettings& settings);

    QSizeF millimetres() const { return size * 25.4 / units_per_inch; }
    QImage image(double dpi) const;
    QByteArray png(int dpi) const;
    /// With real text.
    QByteArray svg() const;
    /// With its fonts embedded.
    QByteArray pdf() const;

    QString title;
    QSizeF size;
    std::function<void(QPainter&)> paint;
    /// What the picture leaves out or merges.
    QStringList remarks;
};

/// Breaks text into lines, between words where it can.
QStringList wrapped(const QString& text, const QFont& font, double width);

}  // namespace graphstep
