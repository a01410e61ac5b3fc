#include "views/tolerance/error_plot.h"

#include <QMouseEvent>
#include <QPainter>

#include <array>
#include <cmath>

#include "views/keys/view_keys.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"

namespace graphstep {
namespace {

struct Series {
    const char* name;
    double OpError::* value;
    ColorRole color;
};

constexpr std::array series{
    Series{"rounding (against float64)", &OpError::left_rounding, &Colors::faint},
    Series{"run-to-run noise", &OpError::noise, &Colors::good},
    Series{"difference", &OpError::difference, &Colors::accent},
    Series{"difference in float64", &OpError::exact_difference, &Colors::error},
};

constexpr int lowest_shown_power = -18;
constexpr int highest_shown_power = 2;

}  // namespace

ErrorPlot::ErrorPlot() {
    setObjectName("error_plot");
    setMinimumHeight(130);
    setFocusPolicy(Qt::StrongFocus);
    auto* keys = new ViewKeys(this, "Error plot");
    keys->add({Qt::Key_Left}, "Select the previous op that was compared", [this] { step(-1); });
    keys->add({Qt::Key_Right}, "Select the next op that was compared", [this] { step(1); });
}

void ErrorPlot::show_errors(std::vector<OpError> errors, OpId op_count, OpId cause) {
    errors_ = std::move(errors);
    op_count_ = op_count;
    cause_ = cause;
    double lowest = highest_shown_power;
    double highest = lowest_shown_power;
    for (const OpError& error : errors_) {
        for (const Series& one : series) {
            if (error.*one.value > 0) {
                const double power =
                    std::clamp<double>(std::log10(error.*one.value), lowest_shown_power, highest_shown_power);
                lowest = std::min(lowest, power);
                highest = std::max(highest, power);
            }
        }
    }
    lowest_power_ = static_cast<int>(std::floor(lowest));
    highest_power_ = std::max(static_cast<int>(std::ceil(highest)), lowest_power_ + 1);
    update();
}

void ErrorPlot::set_current(OpId op) {
    current_ = op;
    update();
}

QRectF ErrorPlot::area() const {
    const int line = fontMetrics().height();
    return QRectF(rect()).adjusted(fontMetrics().horizontalAdvance("1e-18") + 16, line + 16, -16, -line - 10);
}

double ErrorPlot::x_of(OpId op) const {
    return area().left() + area().width() * (op + 0.5) / std::max(op_count_, 1);
}

double ErrorPlot::y_of(double error) const {
    const double power = std::clamp<double>(std::log10(error), lowest_power_, highest_power_);
    return area().bottom() - area().height() * (power - lowest_power_) / (highest_power_ - lowest_power_);
}

void ErrorPlot::paint_axes(QPainter& painter) const {
    const QRectF plot = area();
    const int line = fontMetrics().height();
    const int stride =
        1 + static_cast<int>((highest_power_ - lowest_power_) * (line + 4) / std::max(plot.height(), 1.0));
    painter.setPen(colors().muted);
    for (int power = highest_power_; power >= lowest_power_; power -= stride) {
        const double y = std::round(y_of(std::pow(10.0, power)));
        painter.fillRect(QRectF(plot.left(), y, plot.width(), hairline(devicePixelRatio())),
                         tint(colors().rule, 0.6));
        painter.drawText(QRectF(0, y - line / 2.0, plot.left() - 6, line), Qt::AlignRight,
                         QString("1e%1").arg(power));
    }
    const QRectF below(plot.left(), plot.bottom() + 5, plot.width(), line);
    painter.drawText(below, Qt::AlignLeft, "op 0");
    painter.drawText(below, Qt::AlignHCenter, "largest error in each op's result, relative to its scale");
    painter.drawText(below, Qt::AlignRight, QString("op %1").arg(op_count_ - 1));
}

void ErrorPlot::paintEvent(QPaintEvent* /*event*/) {
    QPainter(this).fillRect(rect(), colors().paper);
    if (errors_.empty()) {
        return paint_hint(
            this, "Where two runs' values differ, each op's error is plotted here against its depth.");
    }
    QPainter painter(this);
    paint_axes(painter);
    painter.setRenderHint(QPainter::Antialiasing);
    for (const auto& [op, color] : {std::pair(current_, colors().ink), std::pair(cause_, colors().error)}) {
        if (op != no_id) {
            painter.setPen(QPen(color, 1, Qt::DashLine));
            painter.drawLine(QPointF(x_of(op), area().top()), QPointF(x_of(op), area().bottom()));
        }
    }
    double legend_x = area().left();
    for (const Series& one : series) {
        QPolygonF points;
        for (const OpError& error : errors_) {
            if (error.*one.value > 0) {
                points.append({x_of(error.op), y_of(error.*one.value)});
            }
        }
        if (points.isEmpty()) {
            continue;
        }
        const double middle = 6 + fontMetrics().height() / 2.0;
        points.append({legend_x + 3, middle});
        painter.setPen(
            QPen(colors().*one.color, errors_.size() > 100 ? 3.5 : 6, Qt::SolidLine, Qt::RoundCap));
        painter.drawPoints(points);
        painter.setPen(colors().ink);
        painter.drawText(QPointF(legend_x + 12, 6 + fontMetrics().ascent()), one.name);
        legend_x += fontMetrics().horizontalAdvance(one.name) + 30;
    }
}

void ErrorPlot::step(int direction) {
    OpId nearest = no_id;
    for (const OpError& error : errors_) {
        if ((error.op - current_) * direction > 0 &&
            (nearest == no_id || (nearest - error.op) * direction > 0)) {
            nearest = error.op;
        }
    }
    if (nearest != no_id) {
        Q_EMIT op_chosen(nearest);
    }
}

void ErrorPlot::mousePressEvent(QMouseEvent* event) {
    if (!errors_.empty()) {
        Q_EMIT op_chosen(std::ranges::min(errors_, {}, [&](const OpError& error) {
                             return std::abs(x_of(error.op) - event->position().x());
                         }).op);
    }
}

}  // namespace graphstep
