#include "views/graph/edge_painter.h"

#include "core/base/text.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

QPainterPath detour(const QRectF& from, const QRectF& to) {
    const double side = std::max(from.right(), to.right()) + 40 + (to.top() - from.top()) / 20;
    QPainterPath path({from.right(), from.center().y()});
    path.cubicTo(side, from.center().y(), side, to.center().y(), to.right() + 5, to.center().y());
    return path;
}

void paint_arrow(QPainter& painter, const QPainterPath& path, const QPen& pen) {
    painter.strokePath(path, pen);
    const QPointF end = path.currentPosition();
    const QLineF last(path.elementAt(path.elementCount() - 2), end);
    const QPointF along = last.length() > 0 ? (end - last.p1()) / last.length() : QPointF(0, 1);
    const QPointF across(-along.y(), along.x());
    painter.setPen(Qt::NoPen);
    painter.setBrush(pen.color());
    painter.drawPolygon(QPolygonF{end + 6 * along, end - along + 3.5 * across, end - along - 3.5 * across});
}

bool is_dimmed(const GraphScene& scene, const GroupLayout& group, const GroupLayout::Edge& edge) {
    return scene.style.highlight == Highlight::critical_path
               ? !edge.stands_for.critical
               : scene.is_dimmed(group.boxes[edge.from].node) || scene.is_dimmed(group.boxes[edge.to].node);
}

}  // namespace

void paint_edges(QPainter& painter, const GraphScene& scene, const GroupLayout& group, const QRectF& visible,
                 bool of_selection) {
    for (const GroupLayout::Edge& edge : group.edges) {
        const GroupLayout::Box& from = group.boxes[edge.from];
        const GroupLayout::Box& to = group.boxes[edge.to];
        const bool selected =
            scene.selected != no_id && (from.node == scene.selected || to.node == scene.selected);
        const bool critical = scene.style.highlight == Highlight::critical_path && edge.stands_for.critical;
        if ((selected || critical) != of_selection) {
            continue;
        }
        const QPainterPath path =
            edge.path.isEmpty() && of_selection ? detour(from.rect, to.rect) : edge.path;
        if (path.elementCount() < 2 || !path.controlPointRect().adjusted(-8, -8, 8, 8).intersects(visible)) {
            continue;
        }
        const bool carries_data = edge.stands_for.tensor != no_id;
        const double width = critical ? 2.6 : selected ? 1.8 : 1.2;
        painter.setOpacity(is_dimmed(scene, group, edge) ? 0.25 : 1);
        if (carries_data || !edge.stands_for.waits) {
            paint_arrow(painter, path,
                        QPen(critical   ? colors().error
                             : selected ? colors().accent
                                        : colors().faint,
                             width, carries_data ? Qt::SolidLine : Qt::DotLine));
        }
        if (edge.stands_for.waits) {
            paint_arrow(painter, path, QPen(colors().difference, width + 0.3, Qt::DashLine, Qt::FlatCap));
        }
    }
    painter.setOpacity(1);
}

void paint_edge_shapes(QPainter& painter, const GraphScene& scene, const GroupLayout& group,
                       const QRectF& visible) {
    const QFontMetricsF metrics(painter.font());
    std::vector<QRectF> taken;
    std::ranges::transform(group.boxes, std::back_inserter(taken), &GroupLayout::Box::rect);
    painter.setPen(colors().muted);
    QColor backing = colors().paper;
    backing.setAlpha(170);
    for (const GroupLayout::Edge& edge : group.edges) {
        if (edge.stands_for.tensor == no_id || edge.path.elementCount() < 2 ||
            is_dimmed(scene, group, edge)) {
            continue;
        }
        const QString text = qt(shape_text(scene.document->run().tensors[edge.stands_for.tensor].sizes));
        const QPointF middle = (QPointF(edge.path.elementAt(0)) + edge.path.currentPosition()) / 2;
        const QPointF at = edge.path.elementCount() > 4 ? edge.path.pointAtPercent(0.5) : middle;
        const QSizeF size(metrics.horizontalAdvance(text) + 1, metrics.height());
        for (const double left : {at.x() + 6, at.x() - 6 - size.width()}) {
            const QRectF place(QPointF(left, at.y() + 2 - size.height() / 2), size);
            if (left >= 0 && place.right() <= group.size.width() &&
                std::ranges::none_of(taken, [&](const QRectF& other) { return other.intersects(place); })) {
                taken.push_back(place.adjusted(-4, 0, 4, 0));
                if (place.intersects(visible)) {
                    painter.fillRect(place, backing);
                    painter.drawText(place, Qt::AlignVCenter, text);
                }
                break;
            }
        }
    }
}

}  // namespace graphstep
