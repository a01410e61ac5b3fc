#pragma once

#include "views/graph/graph_scene.h"

namespace graphstep {

/// What the graph says of a box when the mouse rests on it.
QString box_tooltip(const GraphScene& scene, NodeId box);

}  // namespace graphstep
