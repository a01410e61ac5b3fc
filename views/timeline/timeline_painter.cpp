#include "views/timeline/timeline_painter.h"

#include <cmath>

#include "core/base/text.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double lane_gap = 4;
constexpr double tick_spacing = 110;
constexpr double narrowest_label = 22;
constexpr QColor selection_wash{0x24, 0x57, 0xc5, 45};

QColor color_of(SliceKind kind) {
    switch (kind) {
        case SliceKind::module:
            return colors::module;
        case SliceKind::forward:
            return tint(colors::forward, 0.75);
        case SliceKind::backward:
            return tint(colors::backward, 0.75);
        case SliceKind::unmatched:
            return tint(colors::error, 0.6);
        case SliceKind::view:
        case SliceKind::launch:
        case SliceKind::whole_call:
            break;
    }
    return tint(colors::faint, 0.7);
}

auto first_ending_after(std::span<const Slice> row, double ns) {
    return std::ranges::lower_bound(
        row, ns, {}, [](const Slice& slice) { return static_cast<double>(slice.time.end_ns()); });
}

}  // namespace

TimelinePainter::TimelinePainter(const Timeline& timeline, const QFont& font, double width, double start_ns,
                                 double end_ns)
    : timeline_(timeline),
      font_(font),
      width_(width),
      row_height_(std::round(QFontMetricsF(font).height()) + 3),
      start_ns_(start_ns),
      ns_per_pixel_(std::max(end_ns - start_ns, 1.0) / std::max(width - 2 * side_, 1.0)) {}

double TimelinePainter::lane_top(std::size_t lane) const {
    double top = row_height_ + lane_gap;
    for (std::size_t above = 0; above < lane; ++above) {
        top += static_cast<double>(timeline_.lanes[above].rows.size() + 1) * row_height_ + lane_gap;
    }
    return top;
}

double TimelinePainter::row_top(std::size_t lane, std::size_t row) const {
    return lane_top(lane) + static_cast<double>(row + 1) * row_height_;
}

double TimelinePainter::height() const {
    return lane_top(timeline_.lanes.size());
}

QRectF TimelinePainter::rect_of(std::size_t lane, std::size_t row, const Slice& slice) const {
    const double left = std::max(x_of(static_cast<double>(slice.time.start_ns)), -1.0);
    return {left, row_top(lane, row),
            std::max(std::min(x_of(static_cast<double>(slice.time.end_ns())), width_ + 1) - left, 1.0),
            row_height_ - 1};
}

const Slice* TimelinePainter::slice_at(QPointF point) const {
    for (std::size_t lane = 0; lane < timeline_.lanes.size(); ++lane) {
        const double row = std::floor((point.y() - row_top(lane, 0)) / row_height_);
        if (row < 0 || row >= static_cast<double>(timeline_.lanes[lane].rows.size())) {
            continue;
        }
        const std::span<const Slice> slices = timeline_.lanes[lane].rows[static_cast<std::size_t>(row)];
        for (const double slack : {0.0, 2.0}) {
            const auto found = first_ending_after(slices, ns_at(point.x() - slack));
            if (found != slices.end() &&
                static_cast<double>(found->time.start_ns) <= ns_at(point.x() + slack)) {
                return &*found;
            }
        }
    }
    return nullptr;
}

void TimelinePainter::paint(QPainter& painter, OpRange selected, KernelId kernel) const {
    painter.setFont(font_);
    paint_axis(painter);
    QFont bold = font_;
    bold.setWeight(QFont::DemiBold);
    for (std::size_t index = 0; index < timeline_.lanes.size(); ++index) {
        const Lane& lane = timeline_.lanes[index];
        const QString title = qt(lane.name + "  " + duration_text(static_cast<double>(lane.duration_ns)));
        const QRectF heading(side_, lane_top(index), width_ - 2 * side_, row_height_);
        painter.setFont(bold);
        painter.setPen(colors::ink);
        painter.drawText(heading, Qt::AlignVCenter, title);
        painter.setFont(font_);
        painter.setPen(colors::muted);
        painter.drawText(heading.adjusted(QFontMetricsF(bold).horizontalAdvance(title) + 12, 0, 0, 0),
                         Qt::AlignVCenter, qt(lane.method));
        for (std::size_t row = 0; row < lane.rows.size(); ++row) {
            paint_row(painter, index, row);
        }
        if (lane.row_names.empty()) {
            paint_selection(painter, index, selected);
        } else {
            paint_row_names(painter, index);
            paint_selected_kernels(painter, index, selected, kernel);
        }
    }
}

void TimelinePainter::paint_axis(QPainter& painter) const {
    const double rough = std::max(tick_spacing * ns_per_pixel_, 1.0);
    const double decade = std::pow(10.0, std::floor(std::log10(rough)));
    const double step = decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : rough > decade ? 2 : 1);
    const double end_ns = ns_at(width_);
    const auto [unit, name] = end_ns >= 1e9   ? std::pair(1e9, "s")
                              : end_ns >= 1e6 ? std::pair(1e6, "ms")
                                              : std::pair(1e3, "µs");
    const int decimals = std::max(0, static_cast<int>(std::ceil(std::log10(unit / step) - 1e-9)));
    for (auto tick = static_cast<std::int64_t>(std::ceil(std::max(start_ns_, 0.0) / step));
         static_cast<double>(tick) * step <= end_ns; ++tick) {
        const double ns = static_cast<double>(tick) * step;
        const double x = std::round(x_of(ns));
        painter.fillRect(QRectF(x, 3, 1, height() - 3), tint(colors::rule, 0.6));
        const QString label = QString::number(ns / unit, 'f', decimals) + " " + name;
        if (x + 4 + QFontMetricsF(font_).horizontalAdvance(label) < width_) {
            painter.setPen(colors::muted);
            painter.drawText(QRectF(x + 4, 0, 2 * tick_spacing, row_height_), Qt::AlignVCenter, label);
        }
    }
}

void TimelinePainter::paint_row(QPainter& painter, std::size_t lane, std::size_t row) const {
    const std::span<const Slice> slices = timeline_.lanes[lane].rows[row];
    const QFontMetricsF metrics(font_);
    painter.setPen(colors::ink);
    for (auto slice = first_ending_after(slices, ns_at(0)); slice != slices.end();) {
        QRectF rect = rect_of(lane, row, *slice);
        if (rect.left() > width_) {
            break;
        }
        painter.fillRect(rect.width() > 3 ? rect.adjusted(0, 0, -1, 0) : rect,
                         timeline_.lanes[lane].rows_are_streams && slice->kind < SliceKind::launch
                             ? tint(stream_color(static_cast<int>(row)), 0.6)
                             : color_of(slice->kind));
        if (rect.width() >= narrowest_label) {
            rect.adjust(3, 0, -3, 0);
            if (const QString label = metrics.elidedText(qt(slice->name), Qt::ElideRight, rect.width());
                label.size() > 2 || !label.endsWith("…")) {
                painter.drawText(rect, Qt::AlignVCenter, label);
            }
        }
        const std::span<const Slice> rest(slice + 1, slices.end());
        slice += 1 + (first_ending_after(rest, ns_at(rect_of(lane, row, *slice).right())) - rest.begin());
    }
}

void TimelinePainter::paint_row_names(QPainter& painter, std::size_t lane) const {
    for (std::size_t row = 0; row < timeline_.lanes[lane].rows.size(); ++row) {
        const QString name = qt(timeline_.lanes[lane].row_name(row));
        const double width = QFontMetricsF(font_).horizontalAdvance(name) + 8;
        const QRectF tag(width_ - width, row_top(lane, row), width, row_height_ - 1);
        painter.fillRect(tag, QColor(255, 255, 255, 190));
        painter.setPen(colors::muted);
        painter.drawText(tag, Qt::AlignCenter, name);
    }
}

// CUDA orders a graph's kernels as it likes, so those of a range of ops need not lie together.
void TimelinePainter::paint_selected_kernels(QPainter& painter, std::size_t lane, OpRange selected,
                                             KernelId kernel) const {
    painter.setPen(QPen(colors::ink, 1.5));
    painter.setBrush(Qt::NoBrush);
    for (std::size_t row = 0; row < timeline_.lanes[lane].rows.size(); ++row) {
        for (const Slice& slice : timeline_.lanes[lane].rows[row]) {
            if (kernel != no_id ? slice.node == kernel
                                : slice.first_op >= selected.first && slice.first_op < selected.end) {
                if (const QRectF rect = rect_of(lane, row, slice);
                    x_of(static_cast<double>(slice.time.end_ns())) >= 0) {
                    selected.size() == 1 ? painter.drawRect(rect) : painter.fillRect(rect, selection_wash);
                }
            }
        }
    }
}

void TimelinePainter::paint_selection(QPainter& painter, std::size_t lane, OpRange selected) const {
    const std::vector<std::vector<Slice>>& rows = timeline_.lanes[lane].rows;
    painter.setPen(QPen(colors::ink, 1.5));
    painter.setBrush(Qt::NoBrush);
    for (std::size_t row = 0; timeline_.lanes[lane].rows_are_streams && row < rows.size(); ++row) {
        const auto first = std::ranges::lower_bound(rows[row], selected.first, {}, &Slice::first_op);
        if (const auto end = std::ranges::lower_bound(rows[row], selected.end, {}, &Slice::first_op);
            first != end) {
            const QRectF span = rect_of(lane, row, *first) | rect_of(lane, row, *(end - 1));
            selected.size() == 1 ? painter.drawRect(span) : painter.fillRect(span, selection_wash);
        }
    }
    if (timeline_.lanes[lane].rows_are_streams || selected.size() <= 0 ||
        selected.end > std::ssize(rows.back()) || rows.back().front().first_op == no_id) {
        return;
    }
    const std::size_t last = rows.size() - 1;
    QRectF rect = rect_of(lane, last, rows.back()[selected.first]);
    rect.setRight(
        std::max(std::min(x_of(static_cast<double>(rows.back()[selected.end - 1].time.end_ns())), width_ + 1),
                 rect.left() + 1));
    QRectF band = rect;
    band.setTop(row_top(lane, 0));
    painter.fillRect(band, selection_wash);
    painter.drawRect(rect);
}

}  // namespace graphstep
