#pragma once

#include <QFont>
#include <QPainterPath>

#include <map>
#include <optional>
#include <set>

#include "views/session/document.h"

namespace graphstep {

/// The two lines of text in a node's box.
struct NodeLabel {
    QString title;
    QString kind;
    QString shape;
    QString time;
};

NodeLabel label_of(const Document& document, NodeId id);

/// The inside of one expanded group, relative to the corner of its box.
struct GroupLayout {
    struct Box {
        /// `GroupEdge::border` for the point where data enters or leaves the group.
        NodeId node = GroupEdge::border;
        QRectF rect;
        /// How many of its edges are too long to be drawn until it is selected.
        int hidden_in = 0;
        int hidden_out = 0;
    };
    struct Edge {
        int from = 0;
        int to = 0;
        /// Empty for a long edge.
        QPainterPath path;
    };

    QSizeF size;
    std::vector<Box> boxes;
    std::vector<Edge> edges;
    /// Indexes into `boxes`, or `no_id`.
    int entry = no_id;
    int exit = no_id;
};

/// The task graph with some groups expanded in place. Each is laid out on its own, because Graphviz
/// takes minutes for a flat graph of a few thousand nodes. Ops that launch no work have no box.
class GraphLayout {
public:
    static constexpr double header_height = 28;

    GraphLayout() = default;
    /// Slow; any thread may call it. Groups that are as they were in `earlier` are taken from there.
    GraphLayout(const Document& document, const std::set<NodeId>& expanded, const QFont& font,
                const GraphLayout& earlier);

    /// Null unless the node is expanded and all above it are.
    const GroupLayout* inside(NodeId node) const;
    /// In the root's coordinates; nothing if the node is not shown.
    std::optional<QRectF> rect_of(const Outline& outline, NodeId node) const;
    /// The innermost node at a point; the root if there is none.
    NodeId node_at(QPointF point) const;

private:
    bool lay_out(const Document& document, NodeId group, const std::set<NodeId>& expanded, const QFont& font,
                 const GraphLayout& earlier);

    std::map<NodeId, std::shared_ptr<const GroupLayout>> groups_;
    /// By group, which of its children are expanded.
    std::map<NodeId, std::vector<NodeId>> open_children_;
};

}  // namespace graphstep
