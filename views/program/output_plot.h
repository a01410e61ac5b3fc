#pragma once

#include <QWidget>

#include "views/program/run_activity.h"
#include "views/program/zoomed_axis.h"

namespace graphstep {

/// The range and the count of NaNs of each output of one graph, over its replays.
class OutputPlot : public QWidget {
    Q_OBJECT

public:
    OutputPlot(const ProgramRun& run, const RunActivity& activity);

    void set_capture(int capture);
    QPoint point_of(std::int64_t replay);

Q_SIGNALS:
    /// With a `reference`, the two are to be compared.
    void replay_chosen(int capture, std::int64_t replay, std::int64_t reference);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;

private:
    bool is_empty() const { return graph_ == nullptr || graph_->measured_replays() == 0; }
    const ReportedCapture& capture() const { return run_.report().captures[capture_]; }
    void lay_out();
    QRectF box_of(std::size_t output) const;
    double x_of(std::int64_t replay) const { return axis_.x_of(static_cast<double>(replay) - 0.5); }
    /// A kept one if that is near.
    std::int64_t replay_at(double x);
    void choose(std::int64_t replay, bool to_compare);
    void move_to_kept(int direction);
    void paint_output(QPainter& painter, std::size_t output) const;

    const ProgramRun& run_;
    const RunActivity& activity_;
    int capture_ = no_id;
    const ProgramActivity::Graph* graph_ = nullptr;
    ZoomedAxis axis_;
    /// The replay that the keys are at, and the first of two to compare. Each may be 0.
    std::int64_t current_ = 0;
    std::int64_t reference_ = 0;
};

}  // namespace graphstep
