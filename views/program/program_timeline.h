#pragma once

#include <QWidget>

#include "views/program/run_activity.h"
#include "views/program/zoomed_axis.h"

namespace graphstep {

/// One process in order: its eager ops, captures and replays on each stream, and its findings.
class ProgramTimeline : public QWidget {
    Q_OBJECT

public:
    ProgramTimeline(const ProgramRun& run, const RunActivity& activity);

    /// Shows the process that made it, with its graph in front.
    void set_capture(int capture);
    /// Where a replay of that capture is drawn.
    QPoint point_of(std::int64_t replay);

Q_SIGNALS:
    /// `finding` may be `no_id`, and so may `capture` for a finding of the program's own.
    void row_chosen(int capture, int finding);
    void replay_chosen(int capture, std::int64_t replay);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;

private:
    struct Mark {
        int capture = no_id;
        int finding = no_id;
        std::int64_t replay = 0;
        double position = 0;
    };

    void lay_out();
    /// In a lane, from `begin` to `end`, but wide enough to see.
    QRectF box_of(StreamId stream, std::int64_t begin, std::int64_t end) const;
    QRectF box_of(const ProgramActivity::Graph& graph, std::int64_t replay) const;
    std::string tooltip_of(const Mark& mark) const;
    double lane_height() const { return fontMetrics().height() + 14; }
    /// The findings' lane comes last.
    QRectF lane(int number) const;
    QRectF lane_of(StreamId stream) const;
    std::vector<Mark> finding_marks() const;
    const Finding& finding_of(const Mark& mark) const;
    std::optional<Mark> mark_at(QPointF point);
    void paint_lanes(QPainter& painter) const;
    void paint_graph(QPainter& painter, const ProgramActivity::Graph& graph, int capture) const;

    const ProgramRun& run_;
    const RunActivity& activity_;
    int capture_ = no_id;
    const ProgramActivity* process_ = nullptr;
    /// Those that did anything, in the order of their lanes.
    std::vector<StreamId> streams_;
    ZoomedAxis axis_;
};

}  // namespace graphstep
