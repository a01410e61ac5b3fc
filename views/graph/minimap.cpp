#include "views/graph/minimap.h"

#include "views/theme/theme.h"

namespace graphstep {
namespace {

void paint_blocks(QPainter& painter, const GraphScene& scene, NodeId group, const QTransform& to_image) {
    for (const GroupLayout::Box& box : scene.layout.inside(group)->boxes) {
        const QRectF block = to_image.mapRect(box.rect);
        if (box.node == GroupEdge::border) {
            continue;
        }
        const bool matches = !scene.style.matches.empty() && scene.style.matches[box.node];
        if (scene.layout.inside(box.node) != nullptr && block.height() > 2) {
            painter.fillRect(block, stronger(scene.open_fill_of(box.node), 0.05));
            paint_blocks(painter, scene, box.node,
                         QTransform::fromTranslate(box.rect.x(), box.rect.y()) * to_image);
        } else {
            painter.fillRect(QRectF(block.topLeft(), block.size().expandedTo({1, 1})),
                             matches                     ? colors().warning
                             : scene.is_dimmed(box.node) ? colors().rule
                                                         : stronger(scene.fill_of(box.node).color(), 0.27));
        }
    }
}

QTransform stretching(const QRectF& from, const QRectF& to) {
    return QTransform::fromTranslate(-from.x(), -from.y()) *
           QTransform::fromScale(to.width() / from.width(), to.height() / from.height()) *
           QTransform::fromTranslate(to.x(), to.y());
}

}  // namespace

QRect Minimap::place(const QRect& view, const QRectF& whole) {
    if (whole.isEmpty() || QRectF(view).contains(whole)) {
        return {};
    }
    // A graph is often fifty times as tall as it is wide, so its proportions cannot be kept.
    constexpr int margin = 4;
    const QSize room(strip_width - 2 * margin, view.height() - 2 * margin);
    const int height = whole.size().scaled(room, Qt::KeepAspectRatio).toSize().height();
    return {view.width() + margin, margin, room.width(), std::min(std::max(height, 40), room.height())};
}

QPointF Minimap::target_of(QPointF point, const QRect& view, const QRectF& whole) {
    const QRect map = place(view, whole);
    return map.isEmpty() ? QRectF(view).center() : stretching(map, whole).map(point);
}

void Minimap::paint(QPainter& painter, const GraphScene& scene, const QRect& view, const QRectF& whole) {
    const QRect map = place(view, whole);
    if (map.isEmpty()) {
        return;
    }
    if (const QSize pixels = map.size() * painter.device()->devicePixelRatio(); picture_.size() != pixels) {
        picture_ = QImage(pixels, QImage::Format_RGB32);
        picture_.fill(colors().paper);
        QPainter blocks(&picture_);
        paint_blocks(blocks, scene, Outline::root,
                     stretching({{}, scene.layout.inside(Outline::root)->size}, picture_.rect()));
    }
    painter.drawImage(map, picture_);
    painter.setBrush(Qt::NoBrush);
    painter.setPen(colors().faint);
    painter.drawRect(map);
    painter.setPen(QPen(colors().accent, 1.5));
    painter.drawRect(stretching(whole, map).mapRect(QRectF(view)) & QRectF(map));
}

}  // namespace graphstep
