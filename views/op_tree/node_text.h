#pragma once

#include <QString>

#include "views/session/document.h"

namespace graphstep {

/// What the tree and the graph say of a node when the mouse rests on it.
QString node_tooltip(const Document& document, NodeId id);
/// Whether their searches find the node. `wanted` is in lower case.
bool node_matches(const Document& document, const OutlineNode& node, const std::string& wanted);

}  // namespace graphstep
