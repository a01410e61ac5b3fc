#include "views/graph/graph_painter.h"

#include "core/base/text.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double corner = 6;
constexpr double inset = 10;
constexpr double smallest_scale_with_text = 0.3;

class GraphPainter {
public:
    GraphPainter(QPainter& painter, const GraphScene& scene)
        : painter_(painter),
          scene_(scene),
          outline_(scene.document.outline),
          regular_(painter.font()),
          bold_(regular_),
          with_text_(painter.transform().m11() >= smallest_scale_with_text) {
        bold_.setWeight(QFont::DemiBold);
    }

    void paint_group(NodeId id, const QRectF& visible) {
        const GroupLayout& group = *scene_.layout.inside(id);
        for (const GroupLayout::Edge& edge : group.edges) {
            if (!touches_selection(group, edge) &&
                edge.path.controlPointRect().adjusted(-8, -8, 8, 8).intersects(visible)) {
                paint_edge(edge.path, QPen(colors::faint, 1.2));
            }
        }
        for (int index = 0; index < std::ssize(group.boxes); ++index) {
            const GroupLayout::Box& box = group.boxes[index];
            if (box.rect.adjusted(-30, -12, 30, 12).intersects(visible)) {
                box.node == GroupEdge::border ? paint_terminal(id, box.rect, index == group.entry)
                                              : paint_node(box, visible);
            }
        }
        for (const GroupLayout::Edge& edge : group.edges) {
            if (touches_selection(group, edge)) {
                paint_edge(edge.path.isEmpty()
                               ? detour(group.boxes[edge.from].rect, group.boxes[edge.to].rect)
                               : edge.path,
                           QPen(colors::accent, edge.path.isEmpty() ? 1 : 1.8,
                                edge.path.isEmpty() ? Qt::DashLine : Qt::SolidLine));
            }
        }
    }

private:
    bool touches_selection(const GroupLayout& group, const GroupLayout::Edge& edge) const {
        return scene_.selected != no_id && (group.boxes[edge.from].node == scene_.selected ||
                                            group.boxes[edge.to].node == scene_.selected);
    }

    static QPainterPath detour(const QRectF& from, const QRectF& to) {
        const double side = std::max(from.right(), to.right()) + 40 + (to.top() - from.top()) / 20;
        QPainterPath path({from.right(), from.center().y()});
        path.cubicTo(side, from.center().y(), side, to.center().y(), to.right() + 5, to.center().y());
        return path;
    }

    void paint_edge(const QPainterPath& path, const QPen& pen) {
        if (path.elementCount() < 2) {
            return;
        }
        painter_.strokePath(path, pen);
        const QPointF end = path.currentPosition();
        const QPointF along =
            QLineF(path.pointAtPercent(0.95), end).unitVector().translated(-path.pointAtPercent(0.95)).p2();
        const QPointF across(-along.y(), along.x());
        painter_.setPen(Qt::NoPen);
        painter_.setBrush(pen.color());
        painter_.drawPolygon(
            QPolygonF{end + 6 * along, end - along + 3.5 * across, end - along - 3.5 * across});
    }

    void paint_terminal(NodeId group, const QRectF& rect, bool is_entry) {
        painter_.setPen(Qt::NoPen);
        painter_.setBrush(group == Outline::root ? colors::muted : colors::faint);
        painter_.drawRoundedRect(rect, rect.height() / 2, rect.height() / 2);
        if (group == Outline::root && with_text_) {
            const Run& run = scene_.document.run();
            const auto count =
                is_entry ? std::ssize(run.inputs) : std::ranges::count_if(run.outputs, [](const Port& port) {
                    return port.name.starts_with("output.");
                });
            painter_.setFont(regular_);
            painter_.setPen(colors::paper);
            painter_.drawText(rect, Qt::AlignCenter, qt(count_text(count, is_entry ? "input" : "output")));
        }
    }

    void paint_node(const GroupLayout::Box& box, const QRectF& visible) {
        const OutlineNode& node = outline_[box.node];
        const bool open = scene_.layout.inside(box.node) != nullptr;
        const bool is_op = node.kind == OutlineNode::Kind::op;
        const QColor hue =
            scene_.document.run().ops[node.first_op].backward ? colors::backward : colors::forward;
        const Finding* problem = scene_.document.problem_in(box.node);
        QPen border(is_op ? hue : open ? colors::rule.darker(108) : colors::faint, 1);
        if (problem != nullptr && !open) {
            border = QPen(severity_color(problem->severity), 1.6);
        }
        if (box.node == scene_.selected) {
            painter_.setPen(QPen(tint(colors::accent, 0.25), 7));
            painter_.setBrush(Qt::NoBrush);
            painter_.drawRoundedRect(box.rect, corner, corner);
            border = QPen(problem != nullptr && !open ? border.color() : colors::accent, 2);
        }
        painter_.setPen(border);
        painter_.setBrush(is_op  ? tint(hue, 0.16)
                          : open ? tint(colors::module, node.depth % 2 == 1 ? 0.45 : 0.1)
                                 : colors::paper);
        painter_.drawRoundedRect(box.rect, corner, corner);

        if (open) {
            paint_header(box);
            painter_.save();
            painter_.translate(box.rect.topLeft());
            paint_group(box.node, visible.translated(-box.rect.topLeft()));
            painter_.restore();
        } else {
            paint_closed(box, hue);
            paint_badges(box, problem);
        }
        paint_hidden_edges(box);
    }

    /// Left and right on one line. The right side gives way first.
    void paint_pair(const QRectF& line, const QString& left, const QString& right, bool is_title) {
        painter_.setFont(is_title ? bold_ : regular_);
        painter_.setPen(is_title ? colors::ink : colors::muted);
        const QString shown =
            painter_.fontMetrics().elidedText(left, Qt::ElideMiddle, static_cast<int>(line.width()));
        const int room =
            static_cast<int>(line.width() - inset) - painter_.fontMetrics().horizontalAdvance(shown);
        painter_.drawText(line, Qt::AlignLeft | Qt::AlignVCenter, shown);
        painter_.setFont(regular_);
        painter_.setPen(colors::muted);
        painter_.drawText(line, Qt::AlignRight | Qt::AlignVCenter,
                          painter_.fontMetrics().elidedText(right, Qt::ElideRight, room));
    }

    /// Returns what is left of the line beside the arrow.
    QRectF paint_expander(const QRectF& line, bool open) {
        const QPointF at(line.left() + 3, line.center().y());
        painter_.setPen(Qt::NoPen);
        painter_.setBrush(colors::muted);
        painter_.drawPolygon(open ? QPolygonF{at + QPointF(-4, -2), at + QPointF(4, -2), at + QPointF(0, 3)}
                                  : QPolygonF{at + QPointF(-2, -4), at + QPointF(-2, 4), at + QPointF(3, 0)});
        return line.adjusted(12, 0, 0, 0);
    }

    void paint_header(const GroupLayout::Box& box) {
        if (with_text_) {
            const NodeLabel label = label_of(scene_.document, box.node);
            const QRectF line(box.rect.left() + inset, box.rect.top(), box.rect.width() - 2 * inset,
                              GraphLayout::header_height);
            paint_pair(paint_expander(line, true), label.title,
                       label.kind.isEmpty() ? label.time : label.kind + " · " + label.time, true);
        }
    }

    void paint_closed(const GroupLayout::Box& box, QColor hue) {
        const OutlineNode& node = outline_[box.node];
        const double share =
            static_cast<double>(node.duration_ns) /
            static_cast<double>(std::max<std::int64_t>(outline_[node.parent].duration_ns, 1));
        painter_.fillRect(QRectF(box.rect.left() + corner, box.rect.bottom() - 3.5,
                                 (box.rect.width() - 2 * corner) * share, 2.5),
                          hue);
        if (with_text_) {
            const NodeLabel label = label_of(scene_.document, box.node);
            const QRectF line(box.rect.left() + inset, box.rect.top() + 5, box.rect.width() - 2 * inset,
                              (box.rect.height() - 12) / 2);
            paint_pair(node.kind == OutlineNode::Kind::op ? line : paint_expander(line, false), label.title,
                       label.kind, true);
            paint_pair(line.translated(0, line.height()), label.shape, label.time, false);
        }
    }

    void paint_badges(const GroupLayout::Box& box, const Finding* problem) {
        QPointF at = box.rect.topRight() + QPointF(-4, 0);
        const auto badge = [&](QColor color, const QString& symbol) {
            painter_.setPen(QPen(colors::paper, 1.5));
            painter_.setBrush(color);
            painter_.drawEllipse(at, 8.5, 8.5);
            painter_.setFont(bold_);
            painter_.drawText(QRectF(at - QPointF(9, 9), QSizeF(18, 18)), Qt::AlignCenter, symbol);
            at.rx() -= 20;
        };
        if (problem != nullptr) {
            badge(severity_color(problem->severity), "!");
        }
        if (const Hunk* change = scene_.comparison != nullptr
                                     ? scene_.comparison->change_in(covered_ops(box.node))
                                     : nullptr) {
            badge(change_color(change->kind), "≠");
        }
    }

    /// Ops with no box count with the box before them, or with the first.
    OpRange covered_ops(NodeId id) const {
        const OutlineNode& node = outline_[id];
        const OutlineNode& parent = outline_[node.parent];
        const auto has_box = [&](NodeId sibling) { return outline_[sibling].tasks > 0; };
        const auto self = parent.children.begin() + node.row;
        const auto next = std::find_if(self + 1, parent.children.end(), has_box);
        return {std::any_of(parent.children.begin(), self, has_box) ? node.first_op : parent.first_op,
                next == parent.children.end() ? parent.end_op : outline_[*next].first_op};
    }

    void paint_hidden_edges(const GroupLayout::Box& box) {
        if (!with_text_ || box.node == scene_.selected) {
            return;
        }
        painter_.setFont(regular_);
        painter_.setPen(colors::faint);
        const QRectF side(box.rect.right() + 3, box.rect.top(), 60, std::min(box.rect.height(), 44.0));
        if (box.hidden_in > 0) {
            painter_.drawText(side, Qt::AlignTop, QString("←%1").arg(box.hidden_in));
        }
        if (box.hidden_out > 0) {
            painter_.drawText(side, Qt::AlignBottom, QString("→%1").arg(box.hidden_out));
        }
    }

    QPainter& painter_;
    const GraphScene& scene_;
    const Outline& outline_;
    QFont regular_;
    QFont bold_;
    bool with_text_;
};

}  // namespace

void paint_graph(QPainter& painter, const GraphScene& scene, const QRectF& visible) {
    painter.setRenderHints(QPainter::Antialiasing | QPainter::TextAntialiasing);
    if (scene.layout.inside(Outline::root) != nullptr) {
        GraphPainter(painter, scene).paint_group(Outline::root, visible);
    }
}

}  // namespace graphstep
