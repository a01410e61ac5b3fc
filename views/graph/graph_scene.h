#pragma once

#include <QBrush>

#include "views/graph/graph_layout.h"
#include "views/session/comparison.h"

namespace graphstep {

enum class Coloring { stream, time, finding, error, pass };
enum class Highlight { nothing, critical_path, ancestors, descendants };

/// What the user has chosen to see.
struct GraphStyle {
    Coloring coloring = Coloring::stream;
    Highlight highlight = Highlight::nothing;
    bool shapes = true;
    /// By op, as `errors_by_op` gives them; empty if nothing was compared.
    std::vector<double> errors;
    /// By node, whether it is or holds a match of the search; empty without one.
    std::vector<bool> matches;
};

/// Everything that a picture of the graph is made from. Nodes are those of the graph's outline.
struct GraphScene {
    GraphScene(DocumentPtr shown, TaskViewPtr view, GraphLayout placed, GraphStyle chosen,
               NodeId marked = no_id, ComparisonPtr compared = {});

    const Outline& outline() const { return document->graph.outline; }
    /// Whether the highlight leaves the node out.
    bool is_dimmed(NodeId node) const;
    QBrush fill_of(NodeId node) const;
    /// For a group that is open.
    QColor open_fill_of(NodeId node) const;
    /// The streams of the node's tasks, each with its part of their time.
    std::map<int, double> stream_shares(NodeId node) const;
    /// What the colours mean.
    QString legend() const;

    DocumentPtr document;
    TaskViewPtr tasks;
    GraphLayout layout;
    GraphStyle style;
    NodeId selected;
    ComparisonPtr comparison;

private:
    /// By task, how many before it are highlighted; empty if nothing is.
    std::vector<int> lit_before_;
};

}  // namespace graphstep
