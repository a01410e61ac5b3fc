#include "views/graph/graph_layout.h"

#include <QFontInfo>
#include <QFontMetricsF>
#include <queue>

#include "core/base/text.h"
#include "core/trace/kernel_text.h"
#include "views/graph/dot_layout.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double padding = 14;
constexpr double narrowest_box = 150;
constexpr double widest_box = 300;
constexpr int longest_drawn_edge = 14;
/// An edge costs Graphviz one hidden node for each rank that it crosses.
constexpr int most_hidden_nodes = 400;
constexpr int most_long_edges_from_one = 4;
constexpr std::size_t most_sources_abreast = 4;

double label_width(const NodeLabel& label, const QFont& font) {
    QFont bold = font;
    bold.setWeight(QFont::DemiBold);
    const QFontMetricsF metrics(font);
    const double gaps = 3 * padding;
    // In steps, so that layers which differ only in their names and times share a cached layout.
    constexpr double step = 25;
    const double width = std::max(QFontMetricsF(bold).horizontalAdvance(label.title) +
                                      metrics.horizontalAdvance(label.kind) + padding,
                                  metrics.horizontalAdvance(label.shape + label.time)) +
                         gaps;
    return step * std::ceil(width / step);
}

/// Boxes are in the order of the run, so every edge leads to a later one.
std::vector<int> ranks_of(const GroupLayout& group) {
    std::vector<int> ranks(group.boxes.size(), 0);
    std::vector<bool> has_input(group.boxes.size());
    std::vector<GroupLayout::Edge> edges = group.edges;
    std::ranges::sort(edges, {}, &GroupLayout::Edge::to);
    for (const auto& edge : edges) {
        ranks[edge.to] = std::max(ranks[edge.to], ranks[edge.from] + 1);
        has_input[edge.to] = true;
    }
    // A box with no input sits just above its first consumer.
    for (const auto& edge : edges) {
        if (!has_input[edge.from]) {
            ranks[edge.from] = ranks[edge.to] - 1;
            has_input[edge.from] = true;
        }
    }
    return ranks;
}

int longest_affordable_span(const GroupLayout& group, const std::vector<int>& ranks) {
    for (int limit = longest_drawn_edge; limit > 1; --limit) {
        int hidden = 0;
        for (const auto& edge : group.edges) {
            const int span = ranks[edge.to] - ranks[edge.from];
            hidden += span > 1 && span <= limit ? span - 1 : 0;
        }
        if (hidden <= std::min(most_hidden_nodes, 4 * static_cast<int>(group.boxes.size()))) {
            return limit;
        }
    }
    return 1;
}

void place(GroupLayout& group, QPointF origin) {
    const std::vector<int> ranks = ranks_of(group);
    const int longest = longest_affordable_span(group, ranks);
    std::vector<DotEdge> links;
    std::vector<GroupLayout::Edge*> drawn;
    std::vector<int> long_edges(group.boxes.size());
    for (const GroupLayout::Edge& edge : group.edges) {
        long_edges[edge.from] += ranks[edge.to] - ranks[edge.from] > 2 ? 1 : 0;
    }
    for (GroupLayout::Edge& edge : group.edges) {
        // A mask that feeds every layer would bury them under its edges.
        const int span = ranks[edge.to] - ranks[edge.from];
        if (span <= (long_edges[edge.from] > most_long_edges_from_one ? 1 : longest)) {
            links.push_back(
                {edge.from, edge.to, span == 1 ? DotEdge::Kind::straight : DotEdge::Kind::bending});
            drawn.push_back(&edge);
        } else {
            ++group.boxes[edge.from].hidden_out;
            ++group.boxes[edge.to].hidden_in;
        }
    }
    // Many independent boxes, as in an optimizer's step, would otherwise make one endless row.
    std::map<int, std::vector<int>> by_rank;
    for (int box = 0; box < std::ssize(group.boxes); ++box) {
        by_rank[ranks[box]].push_back(box);
    }
    for (const auto& [rank, abreast] : by_rank) {
        // Wrapping makes the edges of a real fork hard to follow, so one is left wide for longer.
        const bool wraps = group.edges.empty() || abreast.size() > 2 * most_sources_abreast;
        for (std::size_t index = most_sources_abreast; wraps && index < abreast.size(); ++index) {
            links.push_back(
                {abreast[index - most_sources_abreast], abreast[index], DotEdge::Kind::invisible});
        }
    }

    std::vector<QSizeF> sizes;
    std::ranges::transform(group.boxes, std::back_inserter(sizes),
                           [](const GroupLayout::Box& box) { return box.rect.size(); });
    const DotLayout placed = lay_out_with_dot(sizes, links);
    const double width = std::max(group.size.width(), placed.size.width() + 2 * padding);
    origin.setX((width - placed.size.width()) / 2);
    group.size = {width, origin.y() + placed.size.height() + padding};
    for (std::size_t index = 0; index < group.boxes.size(); ++index) {
        group.boxes[index].rect = placed.boxes[index].translated(origin);
    }
    for (std::size_t index = 0; index < drawn.size(); ++index) {
        drawn[index]->path = placed.paths[index].translated(origin);
    }
}

}  // namespace

NodeLabel label_of(const Document& document, const TaskView& tasks, NodeId id) {
    const OutlineNode& node = document.graph.outline[id];
    if (node.kernel != no_id) {
        const CudaNode& launch = document.capture.gpu.nodes[node.kernel];
        return {qt(node.title),
                {},
                qt(launch.kind == CudaNodeKind::kernel ? launch_totals_text(launch) : launch_text(launch)),
                node.duration_ns < 0 ? QString() : qt(duration_text(static_cast<double>(node.duration_ns)))};
    }
    if (document.dump) {
        const GraphDump::Node& first = document.dump->node_of(node.first_op);
        const std::string size = first.cuda.kind == CudaNodeKind::kernel && first.has_size
                                     ? launch_totals_text(first.cuda)
                                     : first.size_text();
        return {qt(node.title), qt(node.detail),
                qt(node.kind != OutlineNode::Kind::op ? count_text(node.tasks, "node")
                   : size.empty()                     ? first.id
                                                      : size)};
    }
    const TensorId tensor = headline_tensor(document.run(), node);
    const bool is_exchange = node.kind == OutlineNode::Kind::op &&
                             tasks.analysis.graph.tasks[tasks.tasks_of(node).first].is_collective;
    return {qt(node.title),
            !is_exchange                                                ? qt(node.detail)
            : document.capture.environment.job.peers == Peers::imitated ? "made up"
                                                                        : "collective",
            qt(node.kind != OutlineNode::Kind::op && (tensor == no_id || node.tasks > 1)
                   ? count_text(node.tasks, "task")
               : tensor != no_id ? shape_text(document.run().tensors[tensor].sizes)
                                 : ""),
            qt(duration_text(static_cast<double>(tasks.work_of(node))))};
}

std::set<NodeId> groups_worth_opening(const Outline& outline, int most_boxes, double least_share) {
    std::set<NodeId> opened;
    std::priority_queue<std::pair<int, NodeId>> closed;
    closed.emplace(outline[Outline::root].tasks, Outline::root);
    for (std::int64_t boxes = 1; !closed.empty();) {
        const NodeId id = closed.top().second;
        closed.pop();
        const OutlineNode& node = outline[id];
        if (id != Outline::root &&
            (node.tasks < 2 || node.tasks <= least_share * outline[Outline::root].tasks ||
             boxes + std::ssize(node.children) - 1 > most_boxes)) {
            continue;
        }
        opened.insert(id);
        boxes += std::ssize(node.children) - 1;
        for (const NodeId child :
             std::span(node.children)
                 .first(node.kind == OutlineNode::Kind::repeat ? 1 : node.children.size())) {
            closed.emplace(outline[child].tasks, child);
        }
    }
    return opened;
}

std::set<NodeId> groups_down_to(const Outline& outline, int depth) {
    // A module with a single task stands for it well enough, unless there are kernels to get down to.
    const bool has_kernels =
        std::ranges::any_of(outline.nodes, [](const OutlineNode& node) { return node.kernel != no_id; });
    std::set<NodeId> opened;
    for (NodeId id = 0; id < std::ssize(outline.nodes); ++id) {
        if ((has_kernels ? !outline[id].children.empty() : outline[id].tasks > 1) &&
            outline[id].depth <= depth) {
            opened.insert(opened.end(), id);
        }
    }
    return opened;
}

GraphLayout::GraphLayout(const Document& document, const TaskView& tasks, const std::set<NodeId>& expanded,
                         const QFont& font)
    : font_(font) {
    font_.setPixelSize(QFontInfo(font).pixelSize());
    lay_out(document, tasks, Outline::root, expanded);
}

void GraphLayout::lay_out(const Document& document, const TaskView& tasks, NodeId id,
                          const std::set<NodeId>& expanded) {
    const Outline& outline = document.graph.outline;
    const IdList& children = outline[id].children;
    const QFont& font = font_;
    for (const NodeId child : children) {
        if (expanded.contains(child)) {
            lay_out(document, tasks, child, expanded);
        } else {
            heaviest_box_ns_ = std::max(heaviest_box_ns_, tasks.work_of(outline[child]));
        }
    }

    auto group = std::make_shared<GroupLayout>();
    const bool is_root = id == Outline::root;
    const double line = QFontMetricsF(font).height();
    const auto add_terminal = [&](NodeId GroupEdge::* end) {
        if (std::ranges::find(tasks.edges[id], GroupEdge::border, end) == tasks.edges[id].end()) {
            return no_id;
        }
        group->boxes.push_back(
            {GroupEdge::border, {{}, is_root ? QSizeF(6 * line, line + 8) : QSizeF(8, 8)}});
        return static_cast<int>(group->boxes.size()) - 1;
    };
    std::map<NodeId, int> box_of;
    group->entry = add_terminal(&GroupEdge::from);
    for (const NodeId child : children) {
        box_of[child] = static_cast<int>(group->boxes.size());
        const QSizeF closed(
            std::clamp(label_width(label_of(document, tasks, child), font), narrowest_box, widest_box),
            2 * line + 12);
        group->boxes.push_back({child, {{}, expanded.contains(child) ? groups_.at(child)->size : closed}});
    }
    group->exit = add_terminal(&GroupEdge::to);
    for (const GroupEdge& edge : tasks.edges[id]) {
        group->edges.push_back({edge.from == GroupEdge::border ? group->entry : box_of.at(edge.from),
                                edge.to == GroupEdge::border ? group->exit : box_of.at(edge.to), edge});
    }
    if (!group->boxes.empty()) {
        group->size.setWidth(
            is_root ? 0 : std::min(label_width(label_of(document, tasks, id), font) + 4 * line, widest_box));
        place(*group, {0, is_root ? padding : header_height + 8});
    }
    groups_[id] = std::move(group);
}

const GroupLayout* GraphLayout::inside(NodeId node) const {
    const auto found = groups_.find(node);
    return found == groups_.end() ? nullptr : found->second.get();
}

std::optional<QRectF> GraphLayout::rect_of(const Outline& outline, NodeId node) const {
    const GroupLayout* group = inside(node == Outline::root ? node : outline[node].parent);
    if (group == nullptr || node == Outline::root) {
        return group != nullptr ? std::optional(QRectF({}, group->size)) : std::nullopt;
    }
    const auto box = std::ranges::find(group->boxes, node, &GroupLayout::Box::node);
    return box == group->boxes.end()
               ? std::nullopt
               : std::optional(box->rect.translated(rect_of(outline, outline[node].parent)->topLeft()));
}

NodeId GraphLayout::node_at(QPointF point) const {
    NodeId node = Outline::root;
    while (const GroupLayout* group = inside(node)) {
        const auto box = std::ranges::find_if(group->boxes, [&](const GroupLayout::Box& candidate) {
            return candidate.node != GroupEdge::border && candidate.rect.contains(point);
        });
        if (box == group->boxes.end()) {
            break;
        }
        node = box->node;
        point -= box->rect.topLeft();
    }
    return node;
}

}  // namespace graphstep
