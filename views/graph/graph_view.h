#pragma once

#include <QWidget>

#include "views/graph/minimap.h"
#include "views/session/session.h"

namespace graphstep {

/// The task graph. A click selects, a double click opens or closes a group, dragging pans, Ctrl+wheel zooms.
/// A "box" is a node of the graph's outline, and a "node" one of the op tree's.
class GraphView : public QWidget {
    Q_OBJECT

public:
    explicit GraphView(Session& session);

    void fit();
    void open_down_to(int depth);
    void set_style(GraphStyle style);
    /// What is shown now. There must be a document.
    const GraphScene& scene() const;
    /// Whether the picture is that of the latest request.
    bool is_laid_out() const { return !laying_out_ && layout_.inside(Outline::root) != nullptr; }

    NodeId selected_box() const { return selected_; }
    void select_box(NodeId box);
    /// In this widget's coordinates; nothing if the node has no box now.
    std::optional<QRectF> box_on_screen(NodeId node) const;
    /// Where boxes are drawn. The minimap has the strip beside it.
    QRect canvas() const { return rect().adjusted(0, 0, -Minimap::strip_width, 0); }
    /// The node whose box stands for the selection, or `no_id`.
    NodeId marked_node() const;

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;

private:
    void add_keys();
    void step_box(int direction);
    void reset();
    void redraw();
    void toggle(NodeId box);
    /// A selection without a box of its own is only scrolled to, by the nearest.
    void show_box(NodeId box, bool is_own);
    NodeId marked_box() const;
    std::optional<QRectF> rect_on_screen(NodeId box) const;
    void request_layout();
    void take_layout(const GraphLayout& layout);
    void reveal_selection();
    void zoom(double factor, QPointF around);
    void pan(QPointF by);
    QTransform to_screen() const { return {scale_, 0, 0, scale_, offset_.x(), offset_.y()}; }
    NodeId node_under(QPointF point) const {
        return QRectF(canvas()).contains(point) ? layout_.node_at(to_screen().inverted().map(point))
                                                : Outline::root;
    }
    QRectF whole_on_screen() const { return rect_on_screen(Outline::root).value_or(QRectF()); }
    bool is_on_minimap(QPoint point) const {
        return Minimap::place(canvas(), whole_on_screen()).contains(point);
    }
    void centre_on_minimap(QPointF point);

    Session& session_;
    GraphLayout layout_;
    GraphStyle style_;
    mutable std::optional<GraphScene> scene_;
    Minimap minimap_;
    NodeId selected_ = no_id;
    bool has_own_box_ = true;
    bool selecting_ = false;
    std::set<NodeId> opened_by_user_;
    /// Opened to show the selection, and closed again when it moves on.
    std::set<NodeId> opened_for_selection_;
    bool laying_out_ = false;
    bool layout_is_stale_ = false;
    /// Stays where it is on the screen when the next layout arrives.
    NodeId anchor_ = no_id;
    bool should_reveal_ = false;
    QString problem_;

    double scale_ = 1;
    QPointF offset_;
    QPointF last_mouse_;
    double dragged_ = 0;
    bool dragging_minimap_ = false;
};

}  // namespace graphstep
