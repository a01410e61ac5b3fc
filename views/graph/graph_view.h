#pragma once

#include <QWidget>

#include "views/graph/graph_layout.h"
#include "views/session/session.h"

namespace graphstep {

/// The task graph. A click selects, a double click opens or closes a group, dragging pans, Ctrl+wheel zooms.
class GraphView : public QWidget {
    Q_OBJECT

public:
    explicit GraphView(Session& session);

    void fit();
    void toggle(NodeId node);
    /// In this widget's coordinates; nothing if the node has no box now.
    std::optional<QRectF> box_on_screen(NodeId node) const;
    /// The box that stands for the selection.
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
    void keyPressEvent(QKeyEvent* event) override;

private:
    void reset();
    void follow_selection();
    void request_layout();
    void take_layout(const GraphLayout& layout);
    void reveal_selection();
    void zoom(double factor, QPointF around);
    void pan(QPointF by);
    QTransform to_screen() const { return {scale_, 0, 0, scale_, offset_.x(), offset_.y()}; }
    NodeId node_under(QPointF point) const { return layout_.node_at(to_screen().inverted().map(point)); }

    Session& session_;
    GraphLayout layout_;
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
};

}  // namespace graphstep
