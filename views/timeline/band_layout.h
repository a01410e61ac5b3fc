#pragma once

#include <QRectF>

#include "core/timeline/search.h"
#include "views/timeline/timeline_look.h"

namespace graphstep {

/// Where the bands of an arrangement lie from top to bottom: the pinned ones first, then those that scroll.
class BandLayout {
public:
    static constexpr int lines_of_a_counter = 2;

    struct Place {
        const Band* band = nullptr;
        double top = 0;
        double height = 0;
    };

    /// `arrangement` must outlive it.
    BandLayout(const Arrangement& arrangement, TimelineLook look);

    const Arrangement& arrangement() const { return arrangement_; }
    const TimelineLook& look() const { return look_; }
    double line_height() const { return line_height_; }
    double height() const { return height_; }
    double pinned_height() const { return pinned_height_; }
    /// A pinned lane is away from its heading, so its name says whose it is.
    std::string name_of(const Band& band) const;
    /// Enough for the lanes' names, up to `most`.
    double gutter_width(double most) const;

    /// Those that reach into a stretch of y.
    std::span<const Place> places_between(double top, double bottom) const;
    /// Nothing if the row is not shown.
    std::optional<double> top_of(int file, RowId row) const;
    /// The part of its line that a slice fills.
    QRectF rect_of(const TimeScale& scale, Interval shown_time, double top) const;
    /// The slice at a point or within two pixels of it.
    std::optional<Pick> pick_at(const TimeScale& scale, QPointF point) const;

private:
    const Arrangement& arrangement_;
    TimelineLook look_;
    double line_height_;
    double height_ = 0;
    double pinned_height_ = 0;
    double widest_name_ = 0;
    std::vector<Place> places_;
    /// By file and row; negative if it is not shown.
    std::vector<std::vector<double>> row_tops_;
};

}  // namespace graphstep
