#include "views/timeline/legend.h"

#include "views/theme/colors.h"
#include "views/theme/elided.h"
#include "views/theme/widgets.h"
#include "views/timeline/arrow_painter.h"
#include "views/timeline/time_axis.h"

namespace graphstep {
namespace {

/// In heights of the text.
constexpr double symbol_width = 1.1;
constexpr double symbol_gap = 0.3;
constexpr double entry_gap = 0.7;
constexpr double legend_line = 1.25;

}  // namespace

Legend::Legend(const PaintTally& tally, TimelineLook look, double width) : look_(std::move(look)) {
    // The idle lane has its name beside it.
    for (int index = 0; index < static_cast<int>(SliceKind::idle); ++index) {
        if (const auto kind = static_cast<SliceKind>(index);
            tally.kinds.test(index) &&
            (kind == SliceKind::counter
                 ? look_.is_figure
                 : look_.palette.by_name.empty() ||
                       (kind != SliceKind::other && kind != SliceKind::python && kind != SliceKind::async))) {
            const QColor fill(look_.palette[kind]);
            const auto same = std::ranges::find(entries_, fill, &Entry::fill);
            QString& text = (same == entries_.end() ? entries_.emplace_back(Entry{{}, fill}) : *same).text;
            if (const QString name = qt(name_of(kind)); !text.split(", ").contains(name)) {
                text += (text.isEmpty() ? "" : ", ") + name;
            }
        }
    }
    if (tally.has_stream_colors) {
        entries_.push_back({.text = "streams, coloured as in the graph", .is_of_streams = true});
    }
    for (const ArrowKind kind : arrow_kinds) {
        if (tally.arrows.at(static_cast<int>(kind)) > 0) {
            entries_.push_back({std::array{"launches", "wait", "flow"}.at(static_cast<int>(kind)), {}, kind});
        }
    }
    if (tally.has_critical) {
        entries_.push_back({"critical path", look_.palette.critical, {}, true});
    }
    if (!look_.is_figure && tally.arrows_left_out > 0) {
        entries_.push_back({"zoom in for more arrows", Qt::transparent});
    }
    const QFontMetricsF metrics(look_.font);
    const double em = look_.text_height();
    for (Entry& entry : entries_) {
        entry.text = elided(metrics, entry.text, Qt::ElideRight, width - (symbol_width + symbol_gap) * em);
    }
    const auto height_within = [&](double room) {
        QPointF at(0, legend_line * em / 2);
        for (Entry& entry : entries_) {
            const double needed = (symbol_width + symbol_gap) * em + metrics.horizontalAdvance(entry.text);
            entry.at = at.x() > 0 && at.x() + needed > room ? QPointF(0, at.y() + legend_line * em) : at;
            at = entry.at + QPointF(needed + entry_gap * em, 0);
        }
        return at.y();
    };
    // As narrow as it can be on as few lines, which leaves no entry alone on the last.
    const double least_height = height_within(width);
    while (look_.is_figure && width > em && height_within(width - em) == least_height) {
        width -= em;
    }
    height_within(width);
}

double Legend::height() const {
    return entries_.empty() ? 0 : entries_.back().at.y() + legend_line * look_.text_height() / 2;
}

void Legend::paint(QPainter& painter) const {
    const double em = look_.text_height();
    painter.setFont(look_.font);
    for (const Entry& entry : entries_) {
        if (entry.arrow) {
            paint_arrow(painter, {entry.at, entry.at + QPointF(symbol_width * em, 0)},
                        arrow_pen(look_, *entry.arrow), 5 * look_.pixel);
        } else if (entry.is_of_streams) {
            for (int stream = 0; stream < 3; ++stream) {
                painter.fillRect(QRectF(entry.at.x() + stream * symbol_width * em / 3,
                                        entry.at.y() - 0.35 * em, symbol_width * em / 3, 0.7 * em),
                                 stream_color(stream));
            }
        } else {
            const double height = entry.is_bar ? 2 * look_.pixel : 0.7 * em;
            painter.fillRect(QRectF(entry.at.x(), entry.at.y() - height / 2, symbol_width * em, height),
                             entry.fill);
        }
        painter.setPen(look_.palette.ink);
        draw_line_of_text(painter, entry.at + QPointF((symbol_width + symbol_gap) * em, 0), entry.text);
    }
}

}  // namespace graphstep
