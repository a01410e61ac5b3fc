#include "views/program/output_plot.h"

#include <QHelpEvent>
#include <QToolTip>

#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/program/replay_marks.h"
#include "views/theme/elided.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double names_width = 130;
constexpr double scale_width = 84;
constexpr double least_plot_height = 46;
constexpr double widest_bar = 18;
constexpr double fewest_replays = 4;

/// The replays that fall on one column of pixels, or one replay that covers several.
struct PlotColumn {
    double left = 0;
    double right = 0;
    double minimum = std::numeric_limits<double>::infinity();
    double maximum = -std::numeric_limits<double>::infinity();
    std::int64_t nans = 0;
    bool has_infinity = false;

    void add(const OutputFigures& figures) {
        for (const double end : {figures.minimum, figures.maximum}) {
            minimum = std::isfinite(end) ? std::min(minimum, end) : minimum;
            maximum = std::isfinite(end) ? std::max(maximum, end) : maximum;
        }
        nans = std::max(nans, figures.nans);
        has_infinity |= figures.has_infinity();
    }
};

}  // namespace

OutputPlot::OutputPlot(const ProgramRun& run, const RunActivity& activity) : run_(run), activity_(activity) {
    setObjectName("output_plot");
    setAccessibleName("The graph's outputs over its replays");
    setFocusPolicy(Qt::StrongFocus);
    auto* keys = new ViewKeys(this, "Plot of a graph's outputs");
    keys->add({Qt::Key_Left}, "Go to the previous kept replay", [this] { move_to_kept(-1); });
    keys->add({Qt::Key_Right}, "Go to the next kept replay", [this] { move_to_kept(1); });
    keys->add({Qt::Key_Return}, "Open the replay", [this] { choose(current_, false); });
    keys->add({Qt::Key_C}, "Compare the replay with another", [this] { choose(current_, true); });
    connect(&activity, &RunActivity::changed, this, [this] { set_capture(capture_); });
    connect(&run, &ProgramRun::report_changed, this, [this] { set_capture(capture_); });
}

void OutputPlot::set_capture(int capture) {
    if (std::exchange(capture_, capture) != capture) {
        axis_.show_all();
        current_ = reference_ = 0;
    }
    graph_ = activity_.graph_of(capture);
    setMinimumHeight(
        2 * fontMetrics().height() + 14 +
        static_cast<int>(least_plot_height * static_cast<double>(is_empty() ? 1 : graph_->outputs.size())));
    update();
}

void OutputPlot::lay_out() {
    axis_.lay_out(static_cast<double>(graph_->measured_replays()), box_of(0).left(), box_of(0).width());
}

QRectF OutputPlot::box_of(std::size_t output) const {
    const double top = 14;
    const double each =
        (height() - top - fontMetrics().height() - 6) / static_cast<double>(graph_->outputs.size());
    return {names_width + mark_reach, top + each * static_cast<double>(output),
            width() - names_width - mark_reach - scale_width, each - 6};
}

QPoint OutputPlot::point_of(std::int64_t replay) {
    lay_out();
    return QPointF(x_of(replay), box_of(0).center().y()).toPoint();
}

void OutputPlot::paint_output(QPainter& painter, std::size_t output) const {
    const QRectF box = box_of(output);
    std::vector<PlotColumn> columns;
    PlotColumn all;
    const auto last =
        std::min(static_cast<std::int64_t>(axis_.first() + axis_.span()) + 1, graph_->measured_replays());
    for (auto replay = static_cast<std::int64_t>(axis_.first()) + 1; replay <= last; ++replay) {
        const double left = axis_.x_of(static_cast<double>(replay - 1));
        if (columns.empty() || left >= columns.back().left + 1) {
            columns.push_back({left});
        }
        columns.back().right = axis_.x_of(static_cast<double>(replay));
        columns.back().add(graph_->figures_of(replay, output));
        all.add(graph_->figures_of(replay, output));
    }
    const auto y_of = [&](double value) {
        // Halved, since the whole range may be too large for a double.
        const double range = all.maximum / 2 - all.minimum / 2;
        return range > 0 ? box.bottom() - 2 - (value / 2 - all.minimum / 2) / range * (box.height() - 4)
                         : box.center().y();
    };
    painter.fillRect(box, colors().canvas);
    painter.setClipRect(box);
    for (const PlotColumn& column : columns) {
        const double gap = std::max((column.right - column.left - widest_bar) / 2,
                                    column.right - column.left > 4 ? 1.0 : 0.0);
        const QRectF whole(column.left + gap, box.top(), std::max(column.right - column.left - 2 * gap, 1.0),
                           box.height());
        if (column.has_infinity) {
            painter.fillRect(whole, tint(colors().infinity, 0.45));
        }
        if (column.minimum <= column.maximum) {
            painter.fillRect(QRectF(whole.left(), y_of(column.maximum) - 1, whole.width(),
                                    y_of(column.minimum) - y_of(column.maximum) + 2),
                             tint(colors().forward, 0.75));
        }
        if (column.nans > 0) {
            const double share =
                std::max(static_cast<double>(column.nans) / static_cast<double>(all.nans), 0.15);
            painter.fillRect(
                QRectF(whole.left(), box.bottom(), std::max(whole.width(), 2.0), -share * box.height()),
                colors().nan);
        }
    }
    painter.setClipping(false);
    const GraphPort& port = graph_->outputs[output];
    const QRectF names(8, box.top(), names_width - 10, box.height());
    const auto fitted = [&](const std::string& text) {
        return elided(fontMetrics(), qt_line(text), Qt::ElideMiddle, static_cast<int>(names.width()));
    };
    painter.setPen(colors().ink);
    painter.drawText(names, Qt::AlignTop, fitted(port.name));
    painter.setPen(all.nans > 0 ? colors().nan : colors().muted);
    painter.drawText(names.adjusted(0, fontMetrics().height(), 0, 0), Qt::AlignTop,
                     fitted(all.nans > 0 ? "≤ " + count_text(all.nans, "NaN") : port.shape));
    if (all.minimum <= all.maximum) {
        const QRectF scale(box.right() + 6, box.top(), scale_width, box.height());
        painter.setPen(colors().muted);
        painter.drawText(scale, Qt::AlignTop, QString::number(all.maximum, 'g', 3));
        painter.drawText(scale, Qt::AlignBottom, QString::number(all.minimum, 'g', 3));
    }
}

void OutputPlot::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors().paper);
    if (is_empty()) {
        painter.end();
        return paint_hint(
            this, "The range and the NaNs of the chosen graph's outputs appear here, for each replay.");
    }
    lay_out();
    for (std::size_t output = 0; output < graph_->outputs.size(); ++output) {
        paint_output(painter, output);
    }
    const QRectF plots = box_of(0).united(box_of(graph_->outputs.size() - 1));
    const QRectF axis(plots.left(), plots.bottom() + 3, plots.width(), fontMetrics().height());
    painter.setPen(colors().muted);
    painter.drawText(axis, Qt::AlignLeft,
                     qt("replay " + grouped_digits(static_cast<std::int64_t>(axis_.first()) + 1)));
    painter.drawText(axis, Qt::AlignRight,
                     qt(grouped_digits(std::llround(std::ceil(axis_.first() + axis_.span())))));
    painter.drawText(
        axis, Qt::AlignHCenter,
        elided(fontMetrics(),
               reference_ > 0 ? QString("Choose the kept replay to compare with replay %1").arg(reference_)
                              : "Click a kept replay ▼ to open it. Shift+click two to compare them",
               Qt::ElideRight, static_cast<int>(axis.width()) - 220));
    painter.setClipRect(plots.adjusted(-mark_reach, -14, mark_reach, 0));
    for (const std::int64_t replay : {current_, reference_}) {
        if (replay > 0) {
            painter.fillRect(QRectF(x_of(replay) - 0.75, plots.top(), 1.5, plots.height()), colors().ink);
        }
    }
    painter.setRenderHint(QPainter::Antialiasing);
    for (const KeptReplay& kept : capture().kept_replays) {
        paint_kept_mark(painter, {x_of(kept.number), plots.top() - 2}, kept);
    }
}

std::int64_t OutputPlot::replay_at(double x) {
    lay_out();
    const std::vector<KeptReplay>& kept = capture().kept_replays;
    const auto distance = [&](const KeptReplay& one) { return std::abs(x_of(one.number) - x); };
    const auto nearest = std::ranges::min_element(kept, {}, distance);
    return nearest != kept.end() && distance(*nearest) < mark_reach &&
                   nearest->number <= graph_->measured_replays()
               ? std::max<std::int64_t>(nearest->number, 1)
               : std::clamp<std::int64_t>(static_cast<std::int64_t>(axis_.value_at(x)) + 1, 1,
                                          graph_->measured_replays());
}

void OutputPlot::choose(std::int64_t replay, bool to_compare) {
    if (is_empty() || replay == 0) {
        return;
    }
    current_ = replay;
    update();
    if (to_compare && reference_ == 0 && kept_replay_of(capture(), replay) != nullptr) {
        reference_ = replay;
    } else if (const std::int64_t reference = std::exchange(reference_, 0); reference != replay) {
        Q_EMIT replay_chosen(capture_, replay, reference);
    }
}

void OutputPlot::move_to_kept(int direction) {
    if (is_empty() || capture().kept_replays.empty()) {
        return;
    }
    const std::vector<KeptReplay>& kept = capture().kept_replays;
    const auto next =
        direction > 0 ? std::ranges::upper_bound(kept, current_, {}, &KeptReplay::number) - kept.begin()
                      : std::ranges::lower_bound(kept, current_, {}, &KeptReplay::number) - kept.begin() - 1;
    current_ = kept[(next + std::ssize(kept)) % std::ssize(kept)].number;
    update();
}

bool OutputPlot::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip || is_empty()) {
        return QWidget::event(event);
    }
    const auto* help = static_cast<QHelpEvent*>(event);
    const std::int64_t replay = replay_at(help->pos().x());
    std::string text = replay_title(capture(), replay);
    for (std::size_t output = 0; output < graph_->outputs.size(); ++output) {
        text += fmt::format("\n{}: {}", graph_->outputs[output].name,
                            figures_text(graph_->figures_of(replay, output)));
    }
    QToolTip::showText(help->globalPos(), tooltip(qt(text)), this);
    return true;
}

void OutputPlot::mousePressEvent(QMouseEvent* event) {
    if (!is_empty() && event->button() == Qt::LeftButton && event->position().x() >= names_width) {
        choose(replay_at(event->position().x()), event->modifiers().testFlag(Qt::ShiftModifier));
    }
}

void OutputPlot::wheelEvent(QWheelEvent* event) {
    // Over the names, the wheel scrolls through the outputs.
    if (event->position().x() < names_width) {
        return event->ignore();
    }
    axis_.follow(*event, fewest_replays);
    update();
}

}  // namespace graphstep
