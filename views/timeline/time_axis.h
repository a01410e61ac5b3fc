#pragma once

#include <QPainter>

#include "core/timeline/arrangement.h"
#include "views/timeline/timeline_look.h"

namespace graphstep {

/// Ticks at round times, far enough apart for their labels.
struct TimeAxis {
    struct Tick {
        double x = 0;
        QString label;
    };

    /// On the screen each label has the unit.
    TimeAxis(const TimeScale& scale, const TimelineLook& look);

    std::vector<Tick> ticks;
    QString unit;
};

/// The labels of the markers in view, on as many lines as it takes to keep them apart.
class MarkerStrip {
public:
    MarkerStrip(const std::vector<Marker>& markers, const TimeScale& scale, const TimelineLook& look,
                int most_lines);

    double height() const;
    /// The strip begins at y = 0, and the markers' lines run down to `bottom`.
    void paint(QPainter& painter, double bottom) const;
    /// A place in the markers, or `no_id`.
    int marker_at(QPointF point) const;

private:
    struct Placed {
        int marker = 0;
        std::vector<double> ends;
        QRectF span;
        QRectF box;
        QString text;
    };

    const TimelineLook& look_;
    double line_height_;
    int lines_ = 0;
    std::vector<Placed> placed_;
};

/// One line of text, with the middle of its left edge at a point.
void draw_line_of_text(QPainter& painter, QPointF left_middle, const QString& text);

}  // namespace graphstep
