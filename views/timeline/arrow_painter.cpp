#include "views/timeline/arrow_painter.h"

namespace graphstep {
namespace {

/// The least room for each arrow, on average, in pixels.
constexpr double room_for_a_launch = 14;
constexpr double room_for_a_wait = 10;
constexpr double clearance_in_print = 4;
/// A longer one lies flat across the lanes, over their labels.
constexpr double longest_launch = 250;
/// It bounds the cost of a frame.
constexpr double most_arrows_examined_a_pixel = 2;

/// In print nobody can zoom in, so most arrows must stand clear of the others at both ends.
bool are_crowded(const std::vector<const Arrow*>& arrows, double clearance_ns) {
    for (const auto end : {&Arrow::from_ns, &Arrow::to_ns}) {
        std::vector<std::int64_t> times;
        std::ranges::transform(arrows, std::back_inserter(times), end);
        std::ranges::sort(times);
        std::size_t close = 0;
        for (std::size_t index = 1; index < times.size(); ++index) {
            close += static_cast<double>(times[index] - times[index - 1]) < clearance_ns ? 1 : 0;
        }
        if (close > 3 + times.size() / 2) {
            return true;
        }
    }
    return false;
}

/// On the screen, where zooming in brings the others back. `arrows` are in the order of their arrival.
std::vector<const Arrow*> thinned(const std::vector<const Arrow*>& arrows, const TimeScale& scale,
                                  PaintTally& tally) {
    constexpr double least_gap = 48;
    std::vector<const Arrow*> kept;
    for (const Arrow* arrow : arrows) {
        if (static_cast<double>(arrows.size()) * least_gap < scale.width() / 2 || kept.empty() ||
            static_cast<double>(arrow->to_ns - kept.back()->to_ns) >= least_gap * scale.ns_per_x()) {
            kept.push_back(arrow);
        }
    }
    tally.arrows_left_out += std::ssize(arrows) - std::ssize(kept);
    return kept;
}

}  // namespace

QPen arrow_pen(const TimelineLook& look, ArrowKind kind) {
    QPen pen(look.palette.arrows.at(static_cast<int>(kind)), (look.is_figure ? 0.65 : 1) * look.pixel,
             Qt::SolidLine, Qt::FlatCap);
    if (!look.is_figure) {
        QColor pale = pen.color();
        pale.setAlphaF(0.6F);
        pen.setColor(pale);
    }
    if (kind != ArrowKind::launch) {
        pen.setDashPattern(kind == ArrowKind::wait ? QList<qreal>{5, 2.5} : QList<qreal>{1.5, 2});
    }
    return pen;
}

void paint_arrow(QPainter& painter, const QLineF& line, const QPen& pen, double head) {
    const QPointF along = line.length() > 0 ? (line.p2() - line.p1()) / line.length() : QPointF(0, 1);
    const QPointF base = line.p2() - head * along;
    const QPointF across = QPointF(-along.y(), along.x()) * head * 0.36;
    painter.setPen(pen);
    painter.drawLine(line.p1(), base);
    if (head > 0) {
        painter.setPen(Qt::NoPen);
        painter.setBrush(pen.color());
        painter.drawPolygon(QPolygonF{line.p2(), base + across, base - across});
    }
}

bool paint_arrow(QPainter& painter, const BandLayout& layout, const TimeScale& scale, const RowTop& top_of,
                 int file, const Arrow& arrow, const QPen& pen) {
    const std::optional<double> from_top = top_of(file, arrow.from.row);
    const std::optional<double> to_top = top_of(file, arrow.to.row);
    if (!from_top || !to_top) {
        return false;
    }
    const std::int64_t zero = layout.arrangement().zero_of(file);
    const double height = layout.line_height() - layout.look().pixel;
    // It runs between the edges that face each other, so that it covers neither label.
    const double leaves = *from_top < *to_top ? 1 : *from_top > *to_top ? 0 : 0.5;
    const QLineF whole(scale.x_of(static_cast<double>(arrow.from_ns - zero)), *from_top + leaves * height,
                       scale.x_of(static_cast<double>(arrow.to_ns - zero)), *to_top + (1 - leaves) * height);
    const auto inside = [&](QPointF end) {
        const double x = std::clamp(end.x(), scale.left, scale.left + scale.width());
        return x == end.x() ? end : whole.pointAt((x - whole.x1()) / whole.dx());
    };
    if (std::max(whole.x1(), whole.x2()) >= scale.left && std::min(whole.x1(), whole.x2()) <= scale.right) {
        const QLineF shown(inside(whole.p1()), inside(whole.p2()));
        paint_arrow(painter, shown, pen,
                    shown.p2() == whole.p2() ? std::min(5 * layout.look().pixel, shown.length()) : 0);
    }
    return true;
}

void paint_arrows(QPainter& painter, const BandLayout& layout, const TimeScale& scale, const RowTop& top_of,
                  PaintTally& tally) {
    const Arrangement& arrangement = layout.arrangement();
    const double pixels = scale.width() / layout.look().pixel;
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    for (int file = 0; arrangement.choices.arrows && file < std::ssize(arrangement.files); ++file) {
        const Timeline& timeline = *arrangement.files[file];
        const auto time_of = [&](const Arrow& arrow) {
            return static_cast<double>(arrow.to_ns - arrangement.zero_of(file));
        };
        for (const ArrowKind kind : arrow_kinds) {
            const std::vector<Arrow>& all = timeline.arrows.at(static_cast<int>(kind));
            const std::span<const Arrow> in_view(std::ranges::lower_bound(all, scale.start_ns, {}, time_of),
                                                 std::ranges::upper_bound(all, scale.end_ns, {}, time_of));
            const bool is_figure = layout.look().is_figure;
            // PyTorch's flows join forward ops to backward ones, which says nothing about time. A selection
            // shows its own.
            if (kind == ArrowKind::flow && !timeline.arrows.front().empty()) {
                continue;
            }
            if (!is_figure && static_cast<double>(in_view.size()) > most_arrows_examined_a_pixel * pixels) {
                tally.arrows_left_out += std::ssize(in_view);
                continue;
            }
            // Those of graphs, and the others.
            std::array<std::vector<const Arrow*>, 2> groups;
            for (const Arrow& arrow : in_view) {
                const bool comes_from_outside =
                    static_cast<double>(arrow.from_ns - arrangement.zero_of(file)) < scale.start_ns;
                const bool to_graph = timeline.rows[arrow.to.row].layer == Layer::graphs;
                const bool lies_flat = kind == ArrowKind::launch && !to_graph &&
                                       static_cast<double>(arrow.to_ns - arrow.from_ns) >
                                           longest_launch * layout.look().pixel * scale.ns_per_x();
                tally.arrows_left_out += lies_flat ? 1 : 0;
                if (!lies_flat && top_of(file, arrow.from.row) && top_of(file, arrow.to.row) &&
                    (!comes_from_outside || (!is_figure && kind != ArrowKind::launch))) {
                    groups.at(to_graph ? 0 : 1).push_back(&arrow);
                }
            }
            if (!is_figure) {
                groups = {thinned(groups[0], scale, tally), thinned(groups[1], scale, tally)};
            }
            double room = pixels / (kind == ArrowKind::wait ? room_for_a_wait : room_for_a_launch);
            for (const std::vector<const Arrow*>& group : groups) {
                room -= static_cast<double>(group.size());
                const bool fits =
                    room >= 0 && !(is_figure && are_crowded(group, clearance_in_print * layout.look().pixel *
                                                                       scale.ns_per_x()));
                (fits ? tally.arrows.at(static_cast<int>(kind)) : tally.arrows_left_out) += std::ssize(group);
                for (const Arrow* arrow : std::span(group).first(fits ? group.size() : 0)) {
                    paint_arrow(painter, layout, scale, top_of, file, *arrow, arrow_pen(layout.look(), kind));
                }
            }
        }
    }
    painter.restore();
}

}  // namespace graphstep
