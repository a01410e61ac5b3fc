#pragma once

#include <QPainter>

#include "views/graph/graph_scene.h"

namespace graphstep {

/// Paints the part of the graph that is inside `visible`, in the layout's coordinates. The smaller the
/// `zoom`, the less detail there is.
void paint_graph(QPainter& painter, const GraphScene& scene, const QRectF& visible, double zoom);

}  // namespace graphstep
