#include "views/timeline/slice_painter.h"

#include "views/theme/elided.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr std::size_t most_shaped_labels = 20'000;
constexpr std::size_t longest_label = 200;
/// Room for a label counts in steps of half the text's height.
constexpr double most_room_steps = 255;
constexpr int fewest_letters_kept = 3;
constexpr int fewest_letters_in_print = 8;
constexpr int darkest_under_black_text = 125;
constexpr int speck_levels = 3;

}  // namespace

bool has_stream_color(const Timeline& timeline, const Lane& lane) {
    return lane.kind == LaneKind::stream && !timeline.origins.empty() && lane.stream >= 0;
}

class SlicePainter::RowPass {
public:
    RowPass(SlicePainter& owner, QPainter& painter, const TimeScale& scale, int file, PaintTally& tally,
            const Matches* matches)
        : owner_(owner),
          painter_(painter),
          look_(owner.layout_.look()),
          scale_(scale),
          file_(file),
          timeline_(*owner.layout_.arrangement().files[file]),
          zero_ns_(owner.layout_.arrangement().zero_of(file)),
          marks_critical_(owner.layout_.arrangement().choices.critical_path),
          pixels_(static_cast<int>(std::ceil(scale.width() / look_.pixel))),
          levels_per_ns_(static_cast<float>(speck_levels / (scale.ns_per_x() * look_.pixel))),
          gap_(look_.is_figure ? look_.pixel : look_.hairline),
          tally_(tally),
          matches_(matches) {}

    void paint(RowId id, double top) {
        const LaneRow& row = timeline_.rows[id];
        line_ = {scale_.left, top, scale_.width(), owner_.layout_.line_height() - gap_};
        const Lane& lane = timeline_.lanes[row.lane];
        if (lane.kind == LaneKind::counter) {
            return paint_counter(row.content, lane.values);
        }
        is_thin_ = lane.kind == LaneKind::idle;
        row_is_work_ = row.layer == Layer::work;
        stream_fill_ = row_is_work_ && !look_.is_figure && has_stream_color(timeline_, lane)
                           ? tint(stream_color(static_cast<int>(lane.stream)), 0.6).rgb()
                           : 0;
        last_label_ = std::numeric_limits<LabelId>::max();
        const double bar = 2 * look_.pixel;
        if (is_thin_) {
            const double margin = std::round(line_.height() / 3);
            line_.adjust(0, margin, 0, -margin);
        }
        // The bar has room of its own, so that it shows on any fill.
        critical_line_ = {line_.left(), line_.bottom() - bar + look_.pixel / 2, line_.width(), bar};
        if (marks_critical_ && (row_is_work_ || row.layer == Layer::calls)) {
            line_.adjust(0, 0, 0, -bar);
        }
        row.content.rasterize(scale_.start_ns + static_cast<double>(zero_ns_),
                              scale_.ns_per_x() * look_.pixel, pixels_, owner_.raster_);
        tally_.merged += is_thin_ ? 0 : owner_.raster_.merged;
        paint_specks();
        for (const Slice* slice : owner_.raster_.wide) {
            paint_wide(*slice);
        }
    }

private:
    QRgb fill_of(LabelId label) {
        if (label != last_label_) {
            last_label_ = label;
            const SliceKind kind = timeline_.labels.kind(label);
            const bool by_stream =
                stream_fill_ != 0 && (kind == SliceKind::forward || kind == SliceKind::backward);
            by_stream ? void(tally_.has_stream_colors = true)
                      : void(tally_.kinds.set(static_cast<int>(kind)));
            last_fill_ = by_stream ? stream_fill_ : look_.palette.fill_of(timeline_.labels, label);
            last_fill_ = matches_ != nullptr && !matches_->labels[file_][label] ? tint(last_fill_, 0.25).rgb()
                                                                                : last_fill_;
        }
        return last_fill_;
    }

    /// A pixel shows the farthest from 0 that the counter goes in its time.
    void paint_counter(const SliceRow& samples, const CounterValues& values) {
        const std::span<const Slice> all = samples.slices();
        const auto [lowest, highest] = values.extremes();
        const QRectF room(
            line_.topLeft(),
            QSizeF(line_.width(), BandLayout::lines_of_a_counter * owner_.layout_.line_height() - gap_));
        // In halves, since the whole range can overflow.
        const double top = std::max(highest, 0.0) / 2;
        const double span = top - std::min(lowest, 0.0) / 2;
        const auto y_of = [&](double value) {
            return std::round(room.top() +
                              (room.height() - look_.pixel) * (span > 0 ? (top - value / 2) / span : 1));
        };
        const auto ns_at = [&](int pixel) { return std::llround(scale_.ns_at(x_of(pixel))) + zero_ns_; };
        const QRgb fill = fill_of(all.front().label);
        QRectF bar;
        for (int pixel = 0; pixel <= pixels_; ++pixel) {
            const std::size_t first = samples.first_reaching(ns_at(pixel));
            QRectF next;
            if (pixel < pixels_ && first < all.size() && all[first].time.start_ns <= ns_at(pixel + 1)) {
                const auto [low, high] = values.extremes(
                    first, std::min(samples.first_reaching(ns_at(pixel + 1)) + 1, all.size()));
                next = {QPointF(x_of(pixel), y_of(std::max(high, 0.0))),
                        QPointF(x_of(pixel + 1), y_of(std::min(low, 0.0)) + look_.pixel)};
            }
            if (!bar.isNull() &&
                (next.isNull() || next.top() != bar.top() || next.bottom() != bar.bottom())) {
                owner_.add_rect(fill, std::exchange(bar, {}));
            }
            bar |= next;
        }
    }

    void mark_critical(double left, double right) {
        owner_.add_rect(look_.palette.critical.rgb(),
                        {left, critical_line_.top(), right - left, critical_line_.height()});
        tally_.has_critical = true;
    }

    /// How busy a pixel is, from 1 to `speck_levels`, and its colour. The level is 0 for nothing.
    std::pair<int, QRgb> shape_of(const PixelSummary& summary) {
        const int level =
            static_cast<int>(std::min(summary.busy_ns * levels_per_ns_ + 0.75F, float{speck_levels}));
        // Gaps of a microsecond lie between all kernels, and would paint an idle lane full.
        return summary.empty() || (is_thin_ && level == 0)
                   ? std::pair(0, QRgb())
                   : std::pair(std::max(level, 1), fill_of(summary.label));
    }

    double x_of(int pixel) const { return std::min(line_.left() + pixel * look_.pixel, line_.right()); }

    double top_of(int level) const {
        const double share =
            is_thin_ || level == 0 ? 1.0 * level / speck_levels : (level + 1.0) / (speck_levels + 1);
        return line_.bottom() - std::round(line_.height() * share);
    }

    void add_speck_rects() {
        const std::vector<PixelSummary>& pixel_summaries = owner_.raster_.pixel_summaries;
        for (int first = 0, end = 0; first < pixels_; first = end) {
            const auto shape = shape_of(pixel_summaries[first]);
            for (end = first + 1; end < pixels_ && shape_of(pixel_summaries[end]) == shape; ++end) {
            }
            if (shape.first > 0) {
                owner_.add_rect(shape.second, {QPointF(x_of(first), top_of(shape.first)),
                                               QPointF(x_of(end), line_.bottom())});
            }
        }
    }

    /// A line of pixels for each level, stretched. A dense row would otherwise be a thousand rectangles.
    void paint_speck_bands() {
        QImage bands(pixels_, speck_levels, QImage::Format_ARGB32_Premultiplied);
        const std::span colors(reinterpret_cast<QRgb*>(bands.bits()), std::size_t{speck_levels} * pixels_);
        for (int pixel = 0; pixel < pixels_; ++pixel) {
            const auto [level, fill] = shape_of(owner_.raster_.pixel_summaries[pixel]);
            for (int band = 0; band < speck_levels; ++band) {
                colors[band * pixels_ + pixel] = band < level ? fill : 0;
            }
        }
        for (int band = 0; band < speck_levels; ++band) {
            painter_.drawImage(
                QRectF(QPointF(x_of(0), top_of(band + 1)), QPointF(x_of(pixels_), top_of(band))), bands,
                QRectF(0, band, pixels_, 1));
        }
    }

    void paint_specks() {
        if (owner_.raster_.merged == 0) {
            return;
        }
        look_.is_figure ? add_speck_rects() : paint_speck_bands();
        const std::vector<PixelSummary>& pixel_summaries = owner_.raster_.pixel_summaries;
        for (int first = 0, end = 0; marks_critical_ && first < pixels_; first = end + 1) {
            for (end = first; end < pixels_ && pixel_summaries[end].critical; ++end) {
            }
            if (end > first) {
                mark_critical(x_of(first), x_of(end));
            }
        }
    }

    void paint_wide(const Slice& slice) {
        const auto snapped = [&](std::int64_t ns) {
            const double x = scale_.clamped_x(static_cast<double>(ns - zero_ns_));
            return look_.is_figure ? std::round(10 * x) / 10 : std::round(x);
        };
        QRectF rect(QPointF(snapped(slice.time.start_ns), line_.top()),
                    QPointF(snapped(slice.time.end_ns()), line_.bottom()));
        if (rect.width() <= 0) {
            return;
        }
        if (marks_critical_ && slice.critical != 0) {
            mark_critical(rect.left(), rect.right());
        }
        // A hairline of paper parts it from the next.
        rect.adjust(0, 0,
                    rect.width() > 3 * look_.pixel && !is_thin_
                        ? -(look_.is_figure && row_is_work_ ? 0.5 : 1) * gap_
                        : 0,
                    0);
        const QRgb fill = fill_of(slice.label);
        owner_.add_rect(fill, rect);
        tally_.drawn += is_thin_ ? 0 : 1;
        const double text_margin = (look_.is_figure ? 1.5 : 3) * look_.pixel;
        if (!is_thin_ && rect.width() - 2 * text_margin >= owner_.metrics_.height()) {
            const ShapedLabel& label = owner_.shape(file_, slice.label, rect.width() - 2 * text_margin);
            if (!label.text.text().isEmpty()) {
                tally_.shortened_labels += label.shortened ? 1 : 0;
                owner_.labels_.push_back(
                    {{rect.left() + text_margin, rect.center().y() - owner_.metrics_.height() / 2},
                     &label,
                     fill});
            }
        }
    }

    SlicePainter& owner_;
    QPainter& painter_;
    const TimelineLook& look_;
    const TimeScale& scale_;
    int file_;
    const Timeline& timeline_;
    std::int64_t zero_ns_;
    bool marks_critical_;
    int pixels_;
    float levels_per_ns_;
    double gap_;
    PaintTally& tally_;
    const Matches* matches_;
    QRectF line_;
    QRectF critical_line_;
    bool is_thin_ = false;
    bool row_is_work_ = false;
    LabelId last_label_ = std::numeric_limits<LabelId>::max();
    QRgb last_fill_ = 0;
    /// 0 unless the row's ops take the colour that their stream has in the graph.
    QRgb stream_fill_ = 0;
};

SlicePainter::SlicePainter(const BandLayout& layout) : layout_(layout), metrics_(layout.look().font) {}

void SlicePainter::add_rect(QRgb fill, const QRectF& rect) {
    const auto same = std::ranges::find(rects_, fill, [](const auto& batch) { return batch.first; });
    (same == rects_.end() ? rects_.emplace_back(fill, std::vector<QRectF>()) : *same).second.push_back(rect);
}

const SlicePainter::ShapedLabel& SlicePainter::shape(int file, LabelId id, double room) {
    const double step = metrics_.height() / (layout_.look().is_figure ? 8 : 2);
    const auto steps = static_cast<std::uint64_t>(
        std::min(room / step, most_room_steps * (layout_.look().is_figure ? 4 : 1)));
    room = static_cast<double>(steps) * step;
    // Every room that holds the whole title shares one entry, or zooming would shape each label anew.
    const auto [whole, is_unmeasured] = title_widths_.try_emplace(std::uint64_t{id} << 32 | file);
    const auto title = [&] {
        return qt_line(layout_.arrangement().files[file]->labels[id].title.substr(0, longest_label));
    };
    if (is_unmeasured) {
        whole->second = metrics_.horizontalAdvance(title());
    }
    const bool fits = whole->second <= room;
    const auto [entry, is_new] = shaped_.try_emplace(whole->first | (fits ? 0 : steps + 1) << 20);
    if (is_new) {
        const Label label = layout_.arrangement().files[file]->labels[id];
        QString text = title();
        if (!fits) {
            const QString terse = qt_line(terse_title(label).substr(0, longest_label));
            text = elided(metrics_, terse, Qt::ElideRight, room);
            entry->second.shortened = text != terse;
        }
        entry->second.text.setTextFormat(Qt::PlainText);
        const int fewest = layout_.look().is_figure ? fewest_letters_in_print : fewest_letters_kept;
        entry->second.text.setText(entry->second.shortened && text.size() <= fewest ? QString() : text);
        entry->second.width = layout_.look().is_figure ? metrics_.horizontalAdvance(text) : 0;
    }
    return entry->second;
}

void SlicePainter::paint(QPainter& painter, const TimeScale& scale, double top, double bottom,
                         PaintTally& tally, const Matches* matches) {
    if (shaped_.size() > most_shaped_labels) {
        shaped_.clear();
        title_widths_.clear();
    }
    for (const BandLayout::Place& place : layout_.places_between(top, bottom)) {
        RowPass pass(*this, painter, scale, place.band->file, tally, matches);
        for (const std::vector<RowId>& line : place.band->lines) {
            if (const double y = *layout_.top_of(place.band->file, line.front());
                y <= bottom && y + layout_.line_height() >= top) {
                std::ranges::for_each(line, [&](RowId row) { pass.paint(row, y); });
            }
        }
    }
    painter.setPen(Qt::NoPen);
    for (auto& [fill, rects] : rects_) {
        const QColor color(fill);
        if (layout_.look().is_figure) {
            painter.setBrush(color);
            painter.drawRects(rects.data(), static_cast<int>(rects.size()));
        } else if (layout_.look().hairline != 1) {
            std::ranges::for_each(rects, [&](const QRectF& rect) { painter.fillRect(rect, color); });
        } else {
            // Whole pixels take a path that is several times faster.
            std::ranges::for_each(rects, [&](const QRectF& rect) {
                painter.fillRect(static_cast<int>(rect.x()), static_cast<int>(rect.y()),
                                 static_cast<int>(rect.width()), static_cast<int>(rect.height()), color);
            });
        }
        rects.clear();
    }
}

void SlicePainter::paint_labels(QPainter& painter) {
    const TimelineLook& look = layout_.look();
    for (const PlacedLabel& placed : std::span(labels_).first(look.is_figure ? labels_.size() : 0)) {
        const double margin = metrics_.height() / 8;
        painter.fillRect(
            QRectF(placed.at, QSizeF(placed.label->width, metrics_.height())).adjusted(0, margin, 0, -margin),
            QColor(placed.fill));
    }
    painter.setFont(look.font);
    for (const bool on_dark : {false, true}) {
        painter.setPen(on_dark ? Qt::white : look.is_figure ? look.palette.ink : light_colors().ink);
        for (const PlacedLabel& placed : labels_) {
            if ((qGray(placed.fill) < darkest_under_black_text) == on_dark) {
                look.is_figure
                    ? painter.drawText(placed.at + QPointF(0, metrics_.ascent()), placed.label->text.text())
                    : painter.drawStaticText(placed.at, placed.label->text);
            }
        }
    }
    labels_.clear();
}

}  // namespace graphstep
