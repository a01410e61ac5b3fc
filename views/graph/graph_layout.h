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

/// Here and below, nodes are those of the graph's outline.
NodeLabel label_of(const Document& document, const TaskView& tasks, NodeId id);

/// Largest first, the groups with more than `least_share` of all tasks, for as long as the boxes stay this
/// few. Of layers that are alike, only the first is opened.
std::set<NodeId> groups_worth_opening(const Outline& outline, int most_boxes, double least_share);
std::set<NodeId> groups_down_to(const Outline& outline, int depth);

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
        GroupEdge stands_for;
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
/// takes minutes for a flat graph of a few thousand nodes.
class GraphLayout {
public:
    static constexpr double header_height = 28;

    GraphLayout() = default;
    /// Slow; any thread may call it.
    GraphLayout(const Document& document, const TaskView& tasks, const std::set<NodeId>& expanded,
                const QFont& font);

    /// Sized in pixels, so that it fits the boxes on any device.
    const QFont& font() const { return font_; }
    /// The work of the largest closed box; at least 1.
    std::int64_t heaviest_box_ns() const { return heaviest_box_ns_; }

    /// Null unless the node is expanded and all above it are.
    const GroupLayout* inside(NodeId node) const;
    /// In the root's coordinates; nothing if the node is not shown.
    std::optional<QRectF> rect_of(const Outline& outline, NodeId node) const;
    /// The innermost node at a point; the root if there is none.
    NodeId node_at(QPointF point) const;

private:
    void lay_out(const Document& document, const TaskView& tasks, NodeId id,
                 const std::set<NodeId>& expanded);

    QFont font_;
    std::int64_t heaviest_box_ns_ = 1;
    std::map<NodeId, std::shared_ptr<const GroupLayout>> groups_;
};

}  // namespace graphstep
