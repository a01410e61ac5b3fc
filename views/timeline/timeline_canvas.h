#pragma once

#include "views/timeline/arrow_painter.h"
#include "views/timeline/time_axis.h"
#include "views/timeline/timeline_state.h"

namespace graphstep {

/// Lays out and paints a timeline's state on the screen: the axis, the markers, the pinned lanes, and under
/// them those that scroll. It holds until the state is arranged anew.
class TimelineCanvas {
public:
    TimelineCanvas(const TimelineState& state, const QFont& font, double device_pixel_ratio = 1);

    void paint(QPainter& painter);

    const BandLayout& layout() const { return layout_; }
    TimeScale scale() const;
    double header_height() const;
    /// Pinned lanes scroll too if they would leave the others too little room.
    double pinned_height() const {
        return layout_.pinned_height() > 0.6 * size.height() ? 0 : layout_.pinned_height();
    }
    /// Where the lanes that scroll begin.
    double fixed_height() const { return header_height() + pinned_height(); }
    /// Nothing if its row is not shown.
    std::optional<QRectF> rect_of(Pick pick) const;
    /// The part with its name.
    std::optional<QRectF> gutter_of(const std::string& key) const;
    std::optional<Pick> pick_at(QPointF point) const;
    const Band* band_at(QPointF point) const;
    int marker_at(QPointF point) const;
    const PaintTally& last_tally() const { return tally_; }

    QSizeF size;
    double scroll = 0;
    /// The lane that another is being dragged onto.
    std::string drop_target;

private:
    double screen_y(double layout_y) const;
    double layout_y(double screen_y) const;
    MarkerStrip marker_strip() const;
    void paint_bands(QPainter& painter, const TimeAxis& axis, double top, double bottom);
    void paint_name(QPainter& painter, const BandLayout::Place& place) const;
    void paint_selection(QPainter& painter) const;
    void paint_header(QPainter& painter, const TimeAxis& axis) const;
    void paint_match_marks(QPainter& painter) const;
    RowTop row_tops() const;

    const TimelineState& state_;
    BandLayout layout_;
    SlicePainter slices_;
    PaintTally tally_;
};

}  // namespace graphstep
