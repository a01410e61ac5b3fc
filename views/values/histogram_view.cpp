#include "views/values/histogram_view.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>

#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/values/value_colors.h"

namespace graphstep {
namespace {

constexpr double text_height = 20;
constexpr double side_bar_width = 30;

double value_along(const Histogram& histogram, double share) {
    return std::lerp(histogram.low, histogram.high, share);
}

}  // namespace

HistogramView::HistogramView(Playback& playback) : playback_(playback) {
    setFocusPolicy(Qt::StrongFocus);
    auto* keys = new ViewKeys(this, "Histogram");
    keys->add({Qt::Key_Left}, "Read the previous bar", [this] { step_bin(-1); });
    keys->add({Qt::Key_Right}, "Read the next bar", [this] { step_bin(1); });
}

void HistogramView::step_bin(int direction) {
    if (histogram_ && !histogram_->counts.empty()) {
        marked_bin_ = std::clamp(marked_bin_ + direction, 0, static_cast<int>(histogram_->counts.size()) - 1);
        update();
    }
}

QString HistogramView::bin_text(int bin) const {
    const auto bins = static_cast<double>(histogram_->counts.size());
    return qt(fmt::format("{} from {:.4g} up to {:.4g}", count_text(histogram_->counts[bin], "element"),
                          value_along(*histogram_, bin / bins), value_along(*histogram_, (bin + 1) / bins)));
}

void HistogramView::show_values(const std::optional<ShownValues>& values, bool logarithmic) {
    values_ = values;
    logarithmic_ = logarithmic;
    requested_ = false;
    histogram_.reset();
    problem_.clear();
    marked_bin_ = no_id;
    update();
}

QRectF HistogramView::plot() const {
    return QRectF(rect()).adjusted(6, text_height, -2 * side_bar_width - 12, -text_height);
}

void HistogramView::fetch() {
    if (!std::exchange(requested_, true)) {
        playback_.request(HistogramRequest{values_->query}, this,
                          [this, query = values_->query](const auto& answer) {
                              if (values_ && query == values_->query) {
                                  marked_bin_ = no_id;
                                  histogram_ = answer.is_done() ? std::optional(answer.result) : std::nullopt;
                                  problem_ = qt(answer.error);
                                  update();
                              }
                          });
    }
}

void HistogramView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors().paper);
    painter.setPen(colors().muted);
    if (values_) {
        fetch();
    }
    if (!histogram_) {
        painter.drawText(rect(), Qt::AlignCenter | Qt::TextWordWrap,
                         problem_.isEmpty() ? "…" : "Not computed: " + problem_);
        return;
    }
    const TensorStatistics& figures = values_->statistics;
    const std::vector<std::int64_t>& counts = histogram_->counts;
    const std::int64_t tallest =
        std::max({counts.empty() ? 1 : std::ranges::max(counts), figures.nans, figures.infinities});
    const QRectF box = plot();
    const auto bar = [&](double left, double width, std::int64_t count, QColor colour) {
        const auto scaled = [&](std::int64_t value) {
            return logarithmic_ ? std::log1p(value) : static_cast<double>(value);
        };
        const double height = count == 0 ? 0 : std::max(2.0, box.height() * scaled(count) / scaled(tallest));
        painter.fillRect(QRectF(left, box.bottom() - height, width, height), colour);
    };
    const double bins = static_cast<double>(counts.size());
    if (marked_bin_ != no_id) {
        painter.fillRect(QRectF(box.left() + marked_bin_ * box.width() / bins, box.top(), box.width() / bins,
                                box.height()),
                         colors().selection);
    }
    if (counts.size() == 1) {
        bar(box.center().x() - 10, 20, counts.front(), colors().faint);
    }
    for (int bin = 0; counts.size() > 1 && bin < std::ssize(counts); ++bin) {
        bar(box.left() + bin * box.width() / bins, std::max(box.width() / bins - 1, 1.0), counts[bin],
            value_color(value_along(*histogram_, (bin + 0.5) / bins) < 0 ? -0.7 : 0.7));
    }
    double left = box.right() + 10;
    for (const auto& [count, colour, name] : {std::tuple(figures.nans, colors().nan, "NaN"),
                                              std::tuple(figures.infinities, colors().infinity, "Inf")}) {
        bar(left + 6, side_bar_width - 12, count, colour);
        painter.drawText(QRectF(left, box.bottom(), side_bar_width, text_height), Qt::AlignCenter, name);
        left += side_bar_width;
    }
    const QRectF axis(box.left(), box.bottom(), box.width(), text_height);
    for (const auto& [share, side] :
         {std::pair(0.0, Qt::AlignLeft), std::pair(0.5, Qt::AlignHCenter), std::pair(1.0, Qt::AlignRight)}) {
        const bool room = box.width() > 220 && !figures.whole;
        if (counts.size() == 1 ? share == 0.5 : !counts.empty() && (share != 0.5 || room)) {
            // The last bin of whole numbers ends before `high`.
            const double value = value_along(*histogram_, share) - (figures.whole ? share : 0);
            painter.drawText(axis, side | Qt::AlignVCenter,
                             QString::number(value, 'g', figures.whole ? 10 : 4));
        }
    }
    painter.drawText(
        QRectF(box.left(), 0, width(), text_height), Qt::AlignVCenter,
        marked_bin_ != no_id ? bin_text(marked_bin_) : qt("Tallest: " + count_text(tallest, "element")));
    painter.setPen(colors().rule);
    painter.drawLine(box.bottomLeft(), QPointF(width(), box.bottom()));
}

bool HistogramView::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip || !histogram_) {
        return QWidget::event(event);
    }
    const auto* help = static_cast<QHelpEvent*>(event);
    const auto bins = static_cast<double>(histogram_->counts.size());
    if (const double bin = std::floor((help->x() - plot().left()) / plot().width() * bins);
        bin >= 0 && bin < bins) {
        QToolTip::showText(help->globalPos(), bin_text(static_cast<int>(bin)), this);
    }
    return true;
}

}  // namespace graphstep
