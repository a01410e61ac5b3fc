#pragma once

#include "core/analysis/outline.h"

namespace graphstep {

/// The nesting that the graph shows: the op tree's, without the ops that launch nothing. A long stretch of
/// ops outside modules is grouped by Python function, what repeats is folded, and what is still too long is
/// cut into parts, so that no group is large.
struct GraphOutline {
    /// `node_of_op` is `no_id` for an op with no box.
    Outline outline;
    /// For each node of this outline, the matching node of the op tree, or `no_id`.
    std::vector<NodeId> tree_node;
    /// For each node of the op tree, the matching or else the nearest node of this outline; `no_id` if there
    /// are no tasks.
    std::vector<NodeId> graph_node;
};

GraphOutline build_graph_outline(const Symbols& symbols, const Run& run, const Outline& tree);

}  // namespace graphstep
