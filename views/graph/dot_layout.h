#pragma once

#include <QPainterPath>
#include <QRectF>

#include <vector>

namespace graphstep {

struct DotEdge {
    enum class Kind {
        straight,
        bending,    ///< gives way to straight ones
        invisible,  ///< only keeps `to` below `from`
    };
    int from = 0;
    int to = 0;
    Kind kind = Kind::straight;
};

struct DotLayout {
    QSizeF size;
    std::vector<QRectF> boxes;
    /// By edge. Each ends a little above its box, leaving room for an arrowhead.
    std::vector<QPainterPath> paths;
};

/// Has Graphviz place boxes from top to bottom. It is given sizes only, never text. Any thread may call this.
/// Results are cached, so reopening a group, or opening a layer like another, costs nothing.
DotLayout lay_out_with_dot(const std::vector<QSizeF>& sizes, const std::vector<DotEdge>& edges);

}  // namespace graphstep
