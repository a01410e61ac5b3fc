#pragma once

#include <QPainter>

#include "views/graph/graph_layout.h"
#include "views/session/comparison.h"

namespace graphstep {

struct GraphScene {
    const Document& document;
    const GraphLayout& layout;
    NodeId selected = no_id;
    /// Whose differences to mark, if any.
    const Comparison* comparison = nullptr;
};

/// Paints the part of the graph that is inside `visible`, in the layout's coordinates.
void paint_graph(QPainter& painter, const GraphScene& scene, const QRectF& visible);

}  // namespace graphstep
