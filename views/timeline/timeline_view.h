#pragma once

#include <QAbstractScrollArea>

#include "views/session/session.h"
#include "views/timeline/timeline_painter.h"

namespace graphstep {

/// A click selects, dragging pans, Ctrl+wheel or W and S zoom, A and D pan, F fits the selection, Space all.
class TimelineView : public QAbstractScrollArea {
    Q_OBJECT

public:
    explicit TimelineView(Session& session);

    /// The layout of what is shown now. Needs an open document.
    TimelinePainter lanes() const;
    QSize sizeHint() const override { return {600, 250}; }

protected:
    bool viewportEvent(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void show_range(double start_ns, double end_ns);
    void show_all();
    void zoom(double factor, double x);
    void pan(double pixels);
    void follow_selection();
    void update_scroll_range();
    Interval selected_time() const;
    const Slice* slice_under(QPointF point) const;

    Session& session_;
    double start_ns_ = 0;
    double end_ns_ = 1;
    QPointF last_mouse_;
    double dragged_ = 0;
    bool selecting_ = false;
};

}  // namespace graphstep
