#include "views/timeline/timeline_canvas.h"

#include "core/base/text.h"
#include "views/theme/elided.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double right_margin = 8;
constexpr double name_inset = 20;

QColor selection_wash() {
    QColor wash = colors().accent;
    wash.setAlpha(40);
    return wash;
}

}  // namespace

TimelineCanvas::TimelineCanvas(const TimelineState& state, const QFont& font, double device_pixel_ratio)
    : state_(state),
      layout_(
          state.arrangement(),
          {.font = font, .palette = TimelinePalette::for_screen(), .hairline = hairline(device_pixel_ratio)}),
      slices_(layout_) {}

TimeScale TimelineCanvas::scale() const {
    return {layout_.gutter_width(size.width() / 4), size.width() - right_margin, state_.start_ns(),
            state_.end_ns()};
}

double TimelineCanvas::header_height() const {
    return layout_.line_height() * (layout_.arrangement().choices.markers.empty() ? 1 : 2) + 3;
}

double TimelineCanvas::screen_y(double y) const {
    return header_height() + y - (y < pinned_height() ? 0 : scroll);
}

double TimelineCanvas::layout_y(double y) const {
    return y - header_height() + (y < fixed_height() ? 0 : scroll);
}

MarkerStrip TimelineCanvas::marker_strip() const {
    return {layout_.arrangement().choices.markers, scale(), layout_.look(), 1};
}

RowTop TimelineCanvas::row_tops() const {
    return [this](int file, RowId row) -> std::optional<double> {
        const std::optional<double> top = layout_.top_of(file, row);
        // What has scrolled under the pinned lanes is pointed at from their edge.
        return !top                     ? top
               : *top < pinned_height() ? screen_y(*top)
                                        : std::max(screen_y(*top), fixed_height() - layout_.line_height());
    };
}

std::optional<QRectF> TimelineCanvas::rect_of(Pick pick) const {
    const std::optional<double> top = layout_.top_of(pick.file, pick.slice.row);
    return top ? std::optional(layout_.rect_of(scale(), time_of(layout_.arrangement(), pick), screen_y(*top)))
               : std::nullopt;
}

std::optional<QRectF> TimelineCanvas::gutter_of(const std::string& key) const {
    for (const BandLayout::Place& place : layout_.places_between(0, layout_.height())) {
        if (place.band->key == key) {
            return QRectF(0, screen_y(place.top), scale().left, place.height);
        }
    }
    return std::nullopt;
}

std::optional<Pick> TimelineCanvas::pick_at(QPointF point) const {
    return point.y() < header_height() ? std::nullopt
                                       : layout_.pick_at(scale(), {point.x(), layout_y(point.y())});
}

const Band* TimelineCanvas::band_at(QPointF point) const {
    const auto here = layout_.places_between(layout_y(point.y()), layout_y(point.y()));
    return point.y() < header_height() || here.empty() ? nullptr : here.front().band;
}

int TimelineCanvas::marker_at(QPointF point) const {
    return marker_strip().marker_at(point - QPointF(0, layout_.line_height()));
}

void TimelineCanvas::paint(QPainter& painter) {
    tally_ = {};
    painter.fillRect(QRectF({}, size), colors().paper);
    const TimeAxis axis(scale(), layout_.look());
    paint_bands(painter, axis, fixed_height(), size.height());
    if (pinned_height() > 0) {
        paint_bands(painter, axis, header_height(), fixed_height());
        painter.fillRect(QRectF(0, fixed_height() - 1, size.width(), layout_.look().hairline),
                         colors().faint);
    }
    painter.setClipRect(QRectF(QPointF(0, header_height()), QPointF(size.width(), size.height())));
    paint_arrows(painter, layout_, scale(), row_tops(), tally_);
    paint_selection(painter);
    painter.setClipping(false);
    paint_header(painter, axis);
}

void TimelineCanvas::paint_bands(QPainter& painter, const TimeAxis& axis, double top, double bottom) {
    const double first = layout_y(top);
    const double last = first + bottom - top - 1;
    painter.save();
    painter.setClipRect(QRectF(0, top, size.width(), bottom - top));
    for (const TimeAxis::Tick& tick : axis.ticks) {
        painter.fillRect(QRectF(std::round(tick.x), top, layout_.look().hairline, bottom - top),
                         layout_.look().palette.rule);
    }
    painter.translate(0, top - first);
    for (const BandLayout::Place& place : layout_.places_between(first, last)) {
        paint_name(painter, place);
    }
    slices_.paint(painter, scale(), first, last, tally_, state_.matches());
    slices_.paint_labels(painter);
    painter.restore();
}

void TimelineCanvas::paint_name(QPainter& painter, const BandLayout::Place& place) const {
    const Band& band = *place.band;
    const TimelineLook& look = layout_.look();
    const double middle = place.top + layout_.line_height() / 2 + 2;
    const auto write = [&](double left, double right, const std::string& text, const QFont& font,
                           QColor color) {
        const QString shown = elided(QFontMetricsF(font), qt_line(text), Qt::ElideRight, right - left);
        painter.setFont(font);
        painter.setPen(color);
        draw_line_of_text(painter, {left, middle}, shown);
        return left + QFontMetricsF(font).horizontalAdvance(shown);
    };
    if (band.is_heading()) {
        const Section& section = layout_.arrangement().timeline_of(band).sections[band.section];
        painter.fillRect(QRectF(0, place.top, size.width(), place.height - 1), colors().chrome);
        double end = write(6, size.width(), band.name + "  " + duration_text(section.duration_ns),
                           look.bold(), colors().ink);
        if (const std::optional<StackPlace>& stacked = layout_.arrangement().timeline_of(band).stacked) {
            end = write(end + 12, size.width(), stacked->rank_lateness,
                        stacked->is_straggler ? look.bold() : look.font,
                        stacked->is_straggler ? colors().error : colors().ink);
        }
        const bool tells_path = layout_.arrangement().choices.critical_path && !section.critical_path.empty();
        write(end + 12, size.width(),
              section.method + (tells_path ? ". Critical path: " + section.critical_path : ""), look.font,
              colors().muted);
        return;
    }
    if (band.key == drop_target) {
        painter.fillRect(QRectF(0, place.top, size.width(), place.height), colors().selection);
    }
    painter.fillRect(QRectF(0, place.top + place.height - 1, size.width(), look.hairline), look.palette.rule);
    write(name_inset, scale().left - 4, layout_.name_of(band), look.font,
          band.pinned ? colors().accent : colors().ink);
    const Timeline& timeline = layout_.arrangement().timeline_of(band);
    if (const Lane& lane = timeline.lanes[band.lane]; lane.kind == LaneKind::counter) {
        const auto [lowest, highest] = lane.values.extremes();
        painter.save();
        painter.translate(0, layout_.line_height());
        write(name_inset, scale().left - 4,
              (lowest < 0 ? counter_text(lowest) : "0") + " to " + counter_text(std::max(highest, 0.0)),
              look.font, colors().muted);
        painter.restore();
    } else if (has_stream_color(timeline, lane) && !band.can_fold) {
        painter.fillRect(QRectF(name_inset / 2 - 4, middle - 4, 8, 8),
                         stream_color(static_cast<int>(lane.stream)));
    }
    if (band.can_fold) {
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(Qt::NoPen);
        painter.setBrush(colors().muted);
        painter.drawPolygon(
            (band.folded ? QPolygonF{{-2, -4}, {-2, 4}, {3, 0}} : QPolygonF{{-4, -2}, {4, -2}, {0, 3}})
                .translated(name_inset / 2, middle));
        painter.setRenderHint(QPainter::Antialiasing, false);
    }
}

void TimelineCanvas::paint_selection(QPainter& painter) const {
    const TimeScale along = scale();
    const auto in_view = [&](Interval time) {
        return static_cast<double>(time.end_ns()) >= along.start_ns &&
               static_cast<double>(time.start_ns) <= along.end_ns;
    };
    const auto outline = [&](int file, RowId row, Interval time, bool washed) {
        const std::optional<double> top = layout_.top_of(file, row);
        if (top && in_view(time) && (*top < pinned_height() || screen_y(*top) >= fixed_height())) {
            painter.setPen(QPen(colors().ink, 1.5));
            painter.setBrush(washed ? QBrush(selection_wash()) : Qt::NoBrush);
            painter.drawRect(layout_.rect_of(along, time, screen_y(*top)));
        }
    };
    for (const auto& [row, time] : state_.highlights()) {
        outline(0, row, {time.start_ns - layout_.arrangement().zero_of(0), time.duration_ns}, true);
    }
    if (const std::optional<Pick>& pick = state_.pick()) {
        outline(pick->file, pick->slice.row, time_of(layout_.arrangement(), *pick), false);
        painter.setRenderHint(QPainter::Antialiasing);
        for (const auto* arrows : {&state_.neighbours().into, &state_.neighbours().out_of}) {
            constexpr std::size_t most_arrows = 200;
            for (const auto& [kind, arrow] :
                 std::span(*arrows).first(std::min(arrows->size(), most_arrows))) {
                QPen pen = arrow_pen(layout_.look(), kind);
                pen.setColor(colors().error);
                pen.setWidthF(1.8);
                paint_arrow(painter, layout_, along, row_tops(), pick->file, arrow, pen);
            }
        }
        painter.setRenderHint(QPainter::Antialiasing, false);
    }
    if (const std::optional<Interval>& range = state_.range(); range && in_view(*range)) {
        QRectF area = layout_.rect_of(along, *range, -1);
        area.setHeight(size.height() + 2);
        painter.setPen(colors().accent);
        painter.setBrush(selection_wash());
        painter.drawRect(area);
    }
}

void TimelineCanvas::paint_header(QPainter& painter, const TimeAxis& axis) const {
    const QFontMetricsF metrics(layout_.look().font);
    const double line = layout_.line_height();
    painter.setFont(layout_.look().font);
    QRectF duration_box;
    if (const std::optional<Interval>& range = state_.range()) {
        const QString text = qt(duration_text(range->duration_ns));
        const double width = metrics.horizontalAdvance(text) + 12;
        duration_box = {
            std::min(layout_.rect_of(scale(), *range, 0).center().x() - width / 2, size.width() - width), 1,
            width, line};
        painter.fillRect(duration_box, colors().accent);
        painter.setPen(colors().paper);
        painter.drawText(duration_box, Qt::AlignCenter, text);
    }
    painter.setPen(colors().muted);
    for (const TimeAxis::Tick& tick : axis.ticks) {
        const QRectF box(std::round(tick.x), 3, metrics.horizontalAdvance(tick.label) + 6, line);
        if (!box.intersects(duration_box)) {
            painter.fillRect(QRectF(box.left(), box.top(), layout_.look().hairline, line), colors().rule);
            draw_line_of_text(painter, {box.left() + 4, line / 2 + 1},
                              box.right() < size.width() ? tick.label : QString());
        }
    }
    painter.fillRect(QRectF(0, header_height() - 1, size.width(), layout_.look().hairline), colors().rule);
    paint_match_marks(painter);
    painter.translate(0, line);
    marker_strip().paint(painter, size.height());
    painter.translate(0, -line);
}

// A match may be merged into a pixel of another colour, so each is marked under the axis too.
void TimelineCanvas::paint_match_marks(QPainter& painter) const {
    const TimeScale along = scale();
    const auto start_of = [&](Pick pick) {
        return static_cast<double>(time_of(layout_.arrangement(), pick).start_ns);
    };
    std::span<const Pick> rest =
        state_.matches() == nullptr ? std::span<const Pick>() : state_.matches()->picks;
    constexpr int mark_width = 3;
    for (auto x = static_cast<int>(along.left); x < along.right; x += mark_width) {
        rest = {std::ranges::lower_bound(rest, along.ns_at(x), {}, start_of), rest.end()};
        if (rest.empty() || start_of(rest.front()) > along.end_ns) {
            return;
        }
        x = std::max(x, static_cast<int>(along.x_of(start_of(rest.front()))));
        painter.fillRect(QRectF(x, header_height() - 5, mark_width, 4), colors().warning);
    }
}

}  // namespace graphstep
