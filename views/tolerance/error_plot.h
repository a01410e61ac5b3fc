#pragma once

#include <QWidget>

#include "core/trace/value_comparison.h"

namespace graphstep {

/// Each op's relative error against its place in the run, on a logarithmic scale.
class ErrorPlot : public QWidget {
    Q_OBJECT

public:
    ErrorPlot();
    /// `cause` is marked, unless it is `no_id`.
    void show_errors(std::vector<OpError> errors, OpId op_count, OpId cause);
    void set_current(OpId op);

Q_SIGNALS:
    void op_chosen(graphstep::OpId op);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    void step(int direction);
    QRectF area() const;
    double x_of(OpId op) const;
    double y_of(double error) const;
    void paint_axes(QPainter& painter) const;

    std::vector<OpError> errors_;
    OpId op_count_ = 0;
    OpId cause_ = no_id;
    OpId current_ = no_id;
    int lowest_power_ = 0;
    int highest_power_ = 0;
};

}  // namespace graphstep
