#pragma once

#include <QPainter>

#include "views/graph/graph_scene.h"

namespace graphstep {

/// The whole graph in a corner of its view. Throughout, `whole` is where the graph lies in the view's
/// coordinates.
class Minimap {
public:
    /// It lies in a strip of this width, to the right of the view.
    static constexpr int strip_width = 64;

    /// Empty while the whole graph is in sight.
    static QRect place(const QRect& view, const QRectF& whole);
    /// The point of the graph, in the view's coordinates, that a point of the map stands for.
    static QPointF target_of(QPointF point, const QRect& view, const QRectF& whole);

    void paint(QPainter& painter, const GraphScene& scene, const QRect& view, const QRectF& whole);
    /// For when the scene has changed.
    void forget() { picture_ = {}; }

private:
    QImage picture_;
};

}  // namespace graphstep
