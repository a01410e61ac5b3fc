#include "views/graph/graph_painter.h"

#include "core/base/text.h"
#include "views/graph/edge_painter.h"
#include "views/streams/schedule_color.h"
#include "views/theme/elided.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double corner_radius = 6;
constexpr double inset = 10;
constexpr double smallest_zoom_with_shapes = 0.7;
constexpr double smallest_zoom_with_details = 0.55;
constexpr double smallest_zoom_with_titles = 0.2;
constexpr double dimmed_opacity = 0.28;

class GraphPainter {
public:
    GraphPainter(QPainter& painter, const GraphScene& scene, double zoom)
        : painter_(painter),
          scene_(scene),
          outline_(scene.outline()),
          zoom_(zoom),
          regular_(scene.layout.font()),
          bold_(regular_),
          small_(regular_),
          with_text_(zoom >= smallest_zoom_with_details) {
        bold_.setWeight(QFont::DemiBold);
        small_.setPixelSize(regular_.pixelSize() - 2);
    }

    void paint_group(NodeId id, const QRectF& visible) {
        const GroupLayout& group = *scene_.layout.inside(id);
        paint_edges(painter_, scene_, group, visible, false);
        for (int index = 0; index < std::ssize(group.boxes); ++index) {
            const GroupLayout::Box& box = group.boxes[index];
            if (box.rect.adjusted(-30, -12, 30, 12).intersects(visible)) {
                box.node == GroupEdge::border ? paint_terminal(id, box.rect, index == group.entry)
                                              : paint_node(box, visible);
            }
        }
        paint_edges(painter_, scene_, group, visible, true);
        if (scene_.style.shapes && !scene_.document->dump && zoom_ >= smallest_zoom_with_shapes) {
            painter_.setFont(small_);
            paint_edge_shapes(painter_, scene_, group, visible);
        }
    }

private:
    void paint_terminal(NodeId group, const QRectF& rect, bool is_entry) {
        painter_.setPen(Qt::NoPen);
        painter_.setBrush(group == Outline::root ? colors().muted : colors().faint);
        painter_.drawRoundedRect(rect, rect.height() / 2, rect.height() / 2);
        if (group == Outline::root && with_text_) {
            const Run& run = scene_.document->run();
            const auto count =
                is_entry ? std::ssize(run.inputs) : std::ranges::count_if(run.outputs, [](const Port& port) {
                    return port.name.starts_with("output.");
                });
            painter_.setFont(regular_);
            painter_.setPen(colors().paper);
            painter_.drawText(rect, Qt::AlignCenter, qt(count_text(count, is_entry ? "input" : "output")));
        }
    }

    void paint_halo(const QRectF& rect, QColor color) {
        painter_.setPen(QPen(color, std::max(8.0, 4 / zoom_)));
        painter_.setBrush(Qt::NoBrush);
        painter_.drawRoundedRect(rect, corner_radius, corner_radius);
    }

    void paint_node(const GroupLayout::Box& box, const QRectF& visible) {
        const OutlineNode& node = outline_[box.node];
        const bool open = scene_.layout.inside(box.node) != nullptr;
        const Finding* problem = open ? nullptr : scene_.document->problem_in(node);
        QPen border = problem != nullptr ? QPen(severity_color(problem->severity), 1.6)
                                         : QPen(open ? stronger(colors().rule, 0.09) : colors().faint, 1);
        painter_.setOpacity(scene_.is_dimmed(box.node) ? dimmed_opacity : 1);
        if (!open && !scene_.style.matches.empty() && scene_.style.matches[box.node]) {
            paint_halo(box.rect, colors().match);
        } else if (box.node == scene_.selected) {
            paint_halo(box.rect, tint(colors().accent, 0.25));
        }
        if (box.node == scene_.selected) {
            border = QPen(problem != nullptr ? border.color() : colors().accent, 2);
        }
        painter_.setPen(border);
        painter_.setBrush(open ? scene_.open_fill_of(box.node) : scene_.fill_of(box.node));
        // A fold is drawn as a pile of boxes.
        for (int sheet = node.kind == OutlineNode::Kind::repeat && !open ? 2 : 0; sheet >= 0; --sheet) {
            painter_.drawRoundedRect(box.rect.translated(3 * sheet, 3 * sheet), corner_radius, corner_radius);
        }
        if (open) {
            paint_header(box);
            painter_.save();
            painter_.translate(box.rect.topLeft());
            paint_group(box.node, visible.translated(-box.rect.topLeft()));
            painter_.restore();
            paint_distant_title(box, true);
        } else {
            paint_closed(box);
            paint_badges(box, problem);
            paint_distant_title(box, false);
        }
        paint_hidden_edges(box);
        painter_.setOpacity(1);
    }

    /// From afar a box shows its title alone, large enough to read.
    void paint_distant_title(const GroupLayout::Box& box, bool open) {
        const bool fits = open ? box.rect.width() * zoom_ > 50 && box.rect.height() * zoom_ > 60
                               : zoom_ >= smallest_zoom_with_titles;
        if (with_text_ || !fits) {
            return;
        }
        QFont font = open ? bold_ : regular_;
        font.setPixelSize(static_cast<int>(
            std::min(0.85 * regular_.pixelSize() / zoom_, open ? 1000 : 0.7 * box.rect.height())));
        painter_.setFont(font);
        painter_.setPen(colors().ink);
        const QRectF room = box.rect.adjusted(corner_radius, 0, -corner_radius, 0);
        painter_.drawText(room, open ? Qt::AlignTop | Qt::AlignLeft : Qt::AlignCenter,
                          elided(painter_.fontMetrics(), qt(outline_[box.node].title), Qt::ElideLeft,
                                 static_cast<int>(room.width())));
    }

    /// Left and right on one line. The right side gives way first.
    void paint_pair(const QRectF& line, const QString& left, const QString& right, bool is_title) {
        painter_.setFont(is_title ? bold_ : regular_);
        painter_.setPen(is_title ? colors().ink : colors().muted);
        const QString shown =
            elided(painter_.fontMetrics(), left, Qt::ElideMiddle, static_cast<int>(line.width()));
        const int room =
            static_cast<int>(line.width() - inset) - painter_.fontMetrics().horizontalAdvance(shown);
        painter_.drawText(line, Qt::AlignLeft | Qt::AlignVCenter, shown);
        painter_.setFont(regular_);
        painter_.setPen(colors().muted);
        painter_.drawText(line, Qt::AlignRight | Qt::AlignVCenter,
                          elided(painter_.fontMetrics(), right, Qt::ElideRight, room));
    }

    /// Returns what is left of the line beside the arrow.
    QRectF paint_expander(const QRectF& line, bool open) {
        const QPointF at(line.left() + 3, line.center().y());
        painter_.setPen(Qt::NoPen);
        painter_.setBrush(colors().muted);
        painter_.drawPolygon(open ? QPolygonF{at + QPointF(-4, -2), at + QPointF(4, -2), at + QPointF(0, 3)}
                                  : QPolygonF{at + QPointF(-2, -4), at + QPointF(-2, 4), at + QPointF(3, 0)});
        return line.adjusted(12, 0, 0, 0);
    }

    void paint_header(const GroupLayout::Box& box) {
        if (with_text_) {
            const NodeLabel label = label_of(*scene_.document, *scene_.tasks, box.node);
            const QRectF line(box.rect.left() + inset, box.rect.top(), box.rect.width() - 2 * inset,
                              GraphLayout::header_height);
            paint_pair(paint_expander(line, true), label.title,
                       label.kind + (label.kind.isEmpty() || label.time.isEmpty() ? "" : " · ") + label.time,
                       true);
        }
    }

    /// Along the bottom: the streams that its time is spent on, or else its share of its group's time.
    void paint_bar(const GroupLayout::Box& box) {
        const OutlineNode& node = outline_[box.node];
        QRectF bar(box.rect.left() + corner_radius, box.rect.bottom() - 4.5,
                   box.rect.width() - 2 * corner_radius, 3.5);
        const double length = bar.width();
        if (scene_.style.coloring != Coloring::stream) {
            bar.setWidth(length * static_cast<double>(scene_.tasks->work_of(node)) /
                         static_cast<double>(scene_.tasks->work_of(outline_[node.parent])));
            painter_.fillRect(bar, colors().faint);
            return;
        }
        for (const auto& [stream, share] : scene_.stream_shares(box.node)) {
            bar.setWidth(length * share);
            painter_.fillRect(bar, schedule_color(scene_.tasks->analysis.schedule, stream));
            bar.moveLeft(bar.right());
        }
    }

    void paint_closed(const GroupLayout::Box& box) {
        const OutlineNode& node = outline_[box.node];
        if (node.kernel == no_id) {
            paint_bar(box);
        }
        if (with_text_) {
            const NodeLabel label = label_of(*scene_.document, *scene_.tasks, box.node);
            const QRectF line(box.rect.left() + inset, box.rect.top() + 5, box.rect.width() - 2 * inset,
                              (box.rect.height() - 12) / 2);
            if (!node.is_within_op()) {
                paint_pair(paint_expander(line, false), label.title, label.kind, true);
            } else {
                const int stream =
                    scene_.tasks->analysis.schedule.stream_of[scene_.tasks->tasks_of(node).first];
                paint_pair(node.children.empty() ? line : paint_expander(line, false), label.title,
                           node.kernel == no_id &&
                                   scene_.tasks->analysis.graph.tasks[scene_.tasks->tasks_of(node).first]
                                       .is_collective
                               ? label.kind
                           : scene_.style.coloring == Coloring::stream && node.kernel == no_id
                               ? QString("s%1").arg(stream)
                               : "",
                           true);
            }
            paint_pair(line.translated(0, line.height()), label.shape, label.time, false);
        }
    }

    void paint_badges(const GroupLayout::Box& box, const Finding* problem) {
        QPointF at = box.rect.topRight() + QPointF(-4, 0);
        const auto badge = [&](QColor color, const QString& symbol) {
            painter_.setPen(QPen(colors().paper, 1.5));
            painter_.setBrush(color);
            painter_.drawEllipse(at, 8.5, 8.5);
            painter_.setFont(bold_);
            painter_.drawText(QRectF(at - QPointF(9, 9), QSizeF(18, 18)), Qt::AlignCenter, symbol);
            at.rx() -= 20;
        };
        if (problem != nullptr) {
            badge(severity_color(problem->severity), "!");
        }
        if (const Hunk* change = scene_.comparison != nullptr && outline_[box.node].kernel == no_id
                                     ? scene_.comparison->change_in(covered_ops(box.node))
                                     : nullptr) {
            badge(change_color(change->kind), "≠");
        }
    }

    /// Ops with no box count with the box before them, or with the first.
    OpRange covered_ops(NodeId id) const {
        const OutlineNode& node = outline_[id];
        const OutlineNode& parent = outline_[node.parent];
        const bool is_last = node.row + 1 == std::ssize(parent.children);
        return {node.row == 0 ? parent.first_op : node.first_op,
                is_last ? parent.end_op : outline_[parent.children[node.row + 1]].first_op};
    }

    void paint_hidden_edges(const GroupLayout::Box& box) {
        if (!with_text_ || box.node == scene_.selected) {
            return;
        }
        painter_.setFont(regular_);
        painter_.setPen(colors().faint);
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
    double zoom_;
    QFont regular_;
    QFont bold_;
    QFont small_;
    bool with_text_;
};

}  // namespace

void paint_graph(QPainter& painter, const GraphScene& scene, const QRectF& visible, double zoom) {
    painter.setRenderHints(QPainter::Antialiasing | QPainter::TextAntialiasing);
    GraphPainter(painter, scene, zoom).paint_group(Outline::root, visible);
}

}  // namespace graphstep
