#pragma once

#include <cstdint>
#include <vector>

#include "core/base/id_list.h"

// Algorithms on a directed acyclic graph whose nodes are numbered so that every edge leads to a later one.
// They search locally instead of building the closure, which would take the square of the nodes in memory.
namespace graphstep {

using TaskId = std::int32_t;
/// By node, its predecessors or its successors, sorted.
using Edges = std::vector<IdList>;

Edges reversed(const Edges& edges);
/// Of predecessors: drops each edge that a longer path covers.
Edges transitive_reduction(const Edges& needs);

/// Pairs of nodes, each joining a node to a later one. They form paths that cover the graph.
struct Matching {
    explicit Matching(std::size_t nodes) : next(nodes, -1), previous(nodes, -1) {}
    int paths() const;

    /// By node, its partner or -1.
    std::vector<TaskId> next;
    std::vector<TaskId> previous;
};

/// The largest matching whose pairs are edges.
Matching match_edges(const Edges& successors);
/// Joins as many of the paths end to start as it can, where the end reaches the start. The paths stay whole.
Matching join_paths(const Edges& successors, Matching paths);
/// The size of the largest set of nodes of which none reaches another. `paths` is any matching to start from.
int width_of(const Edges& successors, Matching paths);

}  // namespace graphstep
