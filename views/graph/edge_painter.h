#pragma once

#include <QPainter>

#include "views/graph/graph_scene.h"

namespace graphstep {

/// The edges of one open group. Those of the selection go in a second pass, over the boxes.
void paint_edges(QPainter& painter, const GraphScene& scene, const GroupLayout& group, const QRectF& visible,
                 bool of_selection);
/// The shapes that they carry, wherever there is room.
void paint_edge_shapes(QPainter& painter, const GraphScene& scene, const GroupLayout& group,
                       const QRectF& visible);

}  // namespace graphstep
