#pragma once

#include <QRectF>
#include <QWheelEvent>

#include <cmath>

namespace graphstep {

/// A horizontal axis from 0 to a total that may grow. Until it is zoomed, it shows all of that.
class ZoomedAxis {
public:
    /// For each use.
    void lay_out(double total, double left, double width) {
        total_ = std::max(total, 1.0);
        left_ = left;
        width_ = std::max(width, 1.0);
    }
    double first() const { return is_zoomed() ? std::clamp(first_, 0.0, total_ - span_) : 0; }
    double span() const { return is_zoomed() ? span_ : total_; }
    double x_of(double value) const { return left_ + (value - first()) / span() * width_; }
    double value_at(double x) const { return first() + (x - left_) / width_ * span(); }

    /// The value at `x` stays there.
    void zoom(double factor, double x, double least_span) {
        const double fixed = value_at(x);
        span_ = std::max(span() / factor, least_span);
        first_ = fixed - (x - left_) / width_ * span_;
        span_ = span_ < total_ ? span_ : 0;
    }
    void pan(double pixels) { first_ = first() + pixels / width_ * span(); }
    void show_all() { span_ = 0; }
    /// The wheel zooms, and with Shift it pans.
    void follow(const QWheelEvent& wheel, double least_span) {
        const QPoint turn = wheel.angleDelta();
        if (turn.x() != 0 || wheel.modifiers().testFlag(Qt::ShiftModifier)) {
            pan(-(turn.x() + turn.y()));
        } else {
            zoom(std::pow(1.5, turn.y() / 120.0), wheel.position().x(), least_span);
        }
    }

private:
    bool is_zoomed() const { return span_ > 0 && span_ < total_; }

    double total_ = 1;
    double left_ = 0;
    double width_ = 1;
    double first_ = 0;
    double span_ = 0;
};

}  // namespace graphstep
