#include "views/timeline/time_axis.h"

#include <cmath>

#include "core/base/text.h"
#include "views/theme/elided.h"
#include "views/theme/widgets.h"

namespace graphstep {

TimeAxis::TimeAxis(const TimeScale& scale, const TimelineLook& look) {
    const double furthest = std::max(std::abs(scale.start_ns), std::abs(scale.end_ns));
    const auto [unit_ns, name] = furthest >= 2e9   ? std::pair(1e9, "s")
                                 : furthest >= 2e6 ? std::pair(1e6, "ms")
                                 : furthest >= 2e3 ? std::pair(1e3, "µs")
                                                   : std::pair(1.0, "ns");
    unit = name;
    const QFontMetricsF metrics(look.font);
    const auto label_of = [&](double ns, double step) {
        const int decimals = std::max(0, static_cast<int>(std::ceil(std::log10(unit_ns / step) - 1e-9)));
        return QString::number(ns / unit_ns, 'f', decimals).replace('-', "−") +
               (look.is_figure ? "" : " " + unit);
    };
    // Steps of 1, 2 and 5 times a power of ten, from the smallest up.
    double step = std::max(std::pow(10.0, std::floor(std::log10(scale.ns_per_x()))), 1.0);
    const double gap = metrics.height() * (look.is_figure ? 1.8 : 3);
    for (int turn = 0; step / scale.ns_per_x() < metrics.horizontalAdvance(label_of(-furthest, step)) + gap;
         ++turn) {
        step *= turn % 3 == 1 ? 2.5 : 2;
    }
    for (auto tick = static_cast<std::int64_t>(std::ceil(scale.start_ns / step));
         static_cast<double>(tick) * step <= scale.end_ns &&
         std::ssize(ticks) < static_cast<int>(scale.width());
         ++tick) {
        const double ns = static_cast<double>(tick) * step;
        ticks.push_back({scale.x_of(ns), label_of(ns, step)});
    }
}

MarkerStrip::MarkerStrip(const std::vector<Marker>& markers, const TimeScale& scale, const TimelineLook& look,
                         int most_lines)
    : look_(look), line_height_(look.text_height() + 3 * look.pixel) {
    const QFontMetricsF metrics(look.font);
    const double margin = 3 * look.pixel;
    std::vector<std::vector<QRectF>> taken;
    for (int index = 0; index < std::ssize(markers); ++index) {
        const auto start = static_cast<double>(markers[index].time.start_ns);
        const auto end = static_cast<double>(markers[index].time.end_ns());
        if (end < scale.start_ns || start > scale.end_ns) {
            continue;
        }
        Placed placed{index};
        for (const double ns : {start, end}) {
            if (ns >= scale.start_ns && ns <= scale.end_ns && (ns > start || placed.ends.empty())) {
                placed.ends.push_back(scale.x_of(ns));
            }
        }
        const std::string& label = markers[index].label;
        placed.text =
            elided(metrics, qt_line(label.empty() ? duration_text(end > start ? end - start : start) : label),
                   Qt::ElideRight, scale.width() - 2 * margin);
        const double width = metrics.horizontalAdvance(placed.text) + 2 * margin;
        placed.span = {QPointF(scale.clamped_x(start), 0), QPointF(scale.clamped_x(end), line_height_)};
        const double left = width < placed.span.width() ? placed.span.center().x() - width / 2
                            : placed.span.right() + width <= scale.right
                                ? placed.span.right()
                                : std::max(placed.span.left() - width, scale.left);
        placed.box = {left, 0, width, line_height_};
        const QRectF claim = placed.box.adjusted(-look.pixel, 0, look.pixel, 0) |
                             placed.span.adjusted(0, 0, look.pixel / 4, 0);
        const auto has_room = [&](const std::vector<QRectF>& line) {
            return std::ranges::none_of(line, [&](const QRectF& other) { return other.intersects(claim); });
        };
        auto line = static_cast<int>(std::ranges::find_if(taken, has_room) - taken.begin());
        if (line >= most_lines) {
            line = most_lines - 1;
            placed.text.clear();
            placed.box.setWidth(0);
        }
        taken.resize(lines_ = std::max(lines_, line + 1));
        taken[line].push_back(claim);
        placed.span.translate(0, line * line_height_);
        placed.box.translate(0, line * line_height_);
        placed_.push_back(std::move(placed));
    }
}

double MarkerStrip::height() const {
    return lines_ * line_height_;
}

void MarkerStrip::paint(QPainter& painter, double bottom) const {
    const double width = (look_.is_figure ? 0.8 : 1) * look_.pixel;
    for (const Placed& placed : placed_) {
        painter.setPen(QPen(look_.palette.marker, width, Qt::SolidLine, Qt::FlatCap));
        painter.drawLine(
            QLineF(placed.span.bottomLeft(), placed.span.bottomRight()).translated(0, -look_.pixel));
        painter.setPen(QPen(look_.palette.marker, width, Qt::DotLine, Qt::FlatCap));
        for (const double x : placed.ends) {
            painter.drawLine(QLineF(x, placed.span.top() + 2 * look_.pixel, x, bottom));
        }
    }
    painter.setFont(look_.font);
    painter.setPen(look_.palette.marker);
    for (const Placed& placed : placed_) {
        painter.fillRect(placed.box.adjusted(look_.pixel, 0, -look_.pixel, -2 * look_.pixel),
                         look_.palette.paper);
        draw_line_of_text(painter,
                          {placed.box.left() + 3 * look_.pixel, placed.box.center().y() - look_.pixel},
                          placed.text);
    }
}

int MarkerStrip::marker_at(QPointF point) const {
    const auto found = std::ranges::find_if(placed_, [&](const Placed& placed) {
        return placed.box.contains(point) || placed.span.adjusted(-3, 0, 3, 0).contains(point);
    });
    return found == placed_.end() ? no_id : found->marker;
}

void draw_line_of_text(QPainter& painter, QPointF left_middle, const QString& text) {
    const QFontMetricsF metrics(painter.font());
    painter.drawText(left_middle + QPointF(0, metrics.ascent() - metrics.height() / 2), text);
}

}  // namespace graphstep
