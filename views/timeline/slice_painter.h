#pragma once

#include <QPainter>
#include <QStaticText>

#include <bitset>
#include <unordered_map>

#include "views/timeline/band_layout.h"

namespace graphstep {

/// What went into a picture, for its legend and its notes.
struct PaintTally {
    std::int64_t drawn = 0;
    /// Narrower than a pixel.
    std::int64_t merged = 0;
    std::int64_t shortened_labels = 0;
    std::bitset<slice_kinds> kinds;
    bool has_critical = false;
    bool has_stream_colors = false;
    std::array<std::int64_t, arrow_kinds.size()> arrows{};
    /// There were too many to tell apart.
    std::int64_t arrows_left_out = 0;
};

/// On the screen, a capture's streams have the colours that they have in the graph.
bool has_stream_color(const Timeline& timeline, const Lane& lane);

/// Paints slices and their labels, for the screen and for export alike. It costs by the pixel: slices
/// narrower than one merge into a column whose height is how busy the pixel is. It keeps the labels that it
/// has shaped.
class SlicePainter {
public:
    /// `layout` must outlive it.
    explicit SlicePainter(const BandLayout& layout);

    /// The lines between two y. What `matches` leaves out is paler.
    void paint(QPainter& painter, const TimeScale& scale, double top, double bottom, PaintTally& tally,
               const Matches* matches = nullptr);
    /// Of the slices that were painted last. In a figure they hide the lines that pass behind them.
    void paint_labels(QPainter& painter);

private:
    struct ShapedLabel {
        QStaticText text;
        double width = 0;
        bool shortened = false;
    };
    struct PlacedLabel {
        QPointF at;
        const ShapedLabel* label;
        QRgb fill;
    };
    class RowPass;

    const ShapedLabel& shape(int file, LabelId label, double room);
    void add_rect(QRgb fill, const QRectF& rect);

    const BandLayout& layout_;
    QFontMetricsF metrics_;
    RowRaster raster_;
    /// By colour, since an SVG repeats its whole state at each change.
    std::vector<std::pair<QRgb, std::vector<QRectF>>> rects_;
    std::vector<PlacedLabel> labels_;
    /// By file, label and steps of room.
    std::unordered_map<std::uint64_t, ShapedLabel> shaped_;
    /// By file and label.
    std::unordered_map<std::uint64_t, double> title_widths_;
};

}  // namespace graphstep
