#pragma once

#include <QAbstractScrollArea>

#include "views/timeline/timeline_canvas.h"

namespace graphstep {

/// The mouse and the keys of a timeline, which are Perfetto's. docs/timeline.md lists them.
class TimelineView : public QAbstractScrollArea {
public:
    explicit TimelineView(TimelineState& state);

    /// As it is sized and scrolled now.
    TimelineCanvas& canvas();
    QSize sizeHint() const override { return {600, 250}; }

protected:
    bool event(QEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;
    bool viewportEvent(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;

private:
    enum class Drag { none, undecided, range, pan, lane };

    void zoom(double factor, double x);
    void pan(double pixels);
    void add_keys();
    void step_across_lines(int direction);
    void extend_range(int direction);
    int legend_height() const;
    void update_scroll_range();
    void scroll_to_pick();
    void click(QPointF point);
    double pointer_x();
    std::int64_t time_at(double x);
    QString tooltip_at(QPointF point);

    TimelineState& state_;
    QWidget* legend_ = nullptr;
    /// Until the user scrolls.
    bool keeps_streams_in_view_ = true;
    std::optional<TimelineCanvas> canvas_;
    /// The keys extend a range along its row.
    std::optional<Pick> last_pick_;
    Drag drag_ = Drag::none;
    QPointF pressed_at_;
    QPointF last_mouse_;
    std::int64_t pressed_ns_ = 0;
    std::string dragged_lane_;
};

}  // namespace graphstep
