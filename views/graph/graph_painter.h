#pragma once

#include <QPainter>

#include "views/graph/graph_scene.h"

namespace graphstep {

/// Paints the part of the graph that is inside `visible`, in the layout's coordinates. The smaller the
/// `zoom`, the less detail there is.
void paint_graph(QPainter& painter, const GraphScene& scene, const QRectF& visible, double zoom);

/// The whole graph as blocks of colour, stretched to fill an image of this size.
QImage paint_overview(const GraphScene& scene, QSize size);

}  // namespace graphstep
