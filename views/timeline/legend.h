#pragma once

#include "views/timeline/slice_painter.h"

namespace graphstep {

/// Names what a timeline shows, and nothing that it does not.
class Legend {
public:
    Legend(const PaintTally& tally, TimelineLook look, double width);

    double height() const;
    /// From the origin.
    void paint(QPainter& painter) const;

private:
    struct Entry {
        QString text;
        /// A box, unless it is an arrow or the bar of the critical path.
        QColor fill;
        std::optional<ArrowKind> arrow;
        bool is_bar = false;
        bool is_of_streams = false;
        QPointF at;
    };

    TimelineLook look_;
    std::vector<Entry> entries_;
};

}  // namespace graphstep
