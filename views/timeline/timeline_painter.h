#pragma once

#include <QPainter>

#include "core/analysis/diff/run_diff.h"
#include "core/trace/timeline.h"

namespace graphstep {

/// Places and paints a stretch of a timeline, for the screen and for export alike.
/// Painting costs by the pixel: slices narrower than one are merged.
class TimelinePainter {
public:
    /// `timeline` must outlive it.
    TimelinePainter(const Timeline& timeline, const QFont& font, double width, double start_ns,
                    double end_ns);

    double height() const;
    double x_of(double ns) const { return side_ + (ns - start_ns_) / ns_per_pixel_; }
    double ns_at(double x) const { return start_ns_ + (x - side_) * ns_per_pixel_; }
    QRectF rect_of(std::size_t lane, std::size_t row, const Slice& slice) const;
    /// Null if there is none within a pixel or two.
    const Slice* slice_at(QPointF point) const;

    void paint(QPainter& painter, OpRange selected = {}, KernelId kernel = no_id) const;

private:
    double lane_top(std::size_t lane) const;
    double row_top(std::size_t lane, std::size_t row) const;
    void paint_axis(QPainter& painter) const;
    void paint_row(QPainter& painter, std::size_t lane, std::size_t row) const;
    void paint_row_names(QPainter& painter, std::size_t lane) const;
    void paint_selected_kernels(QPainter& painter, std::size_t lane, OpRange selected, KernelId kernel) const;
    void paint_selection(QPainter& painter, std::size_t lane, OpRange selected) const;

    const Timeline& timeline_;
    QFont font_;
    double width_;
    double side_ = 10;
    double row_height_;
    double start_ns_;
    double ns_per_pixel_;
};

}  // namespace graphstep
