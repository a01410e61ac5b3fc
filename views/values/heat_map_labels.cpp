#include "views/values/heat_map_labels.h"

#include <cmath>

#include "views/theme/theme.h"
#include "views/values/value_colors.h"

namespace graphstep {
namespace {

/// The least of 1, 2, 5, 10 and so on that is at least `least`.
std::int64_t round_step(double least) {
    std::int64_t power = 1;
    while (5.0 * static_cast<double>(power) < least) {
        power *= 10;
    }
    return power * (static_cast<double>(power) >= least         ? 1
                    : 2.0 * static_cast<double>(power) >= least ? 2
                                                                : 5);
}

double widest_index(const QFontMetrics& metrics, const ShownValues& values) {
    std::int64_t largest = 0;
    for (const AxisSlice& axis : values.slice) {
        largest = std::max({largest, axis.start, axis.start + (axis.count - 1) * axis.step});
    }
    return metrics.horizontalAdvance(QString::number(largest));
}

}  // namespace

QMarginsF index_margins(const QFontMetrics& metrics, const ShownValues& values) {
    return {widest_index(metrics, values) + 7, metrics.height() + 2.0, 0, 0};
}

void paint_indices(QPainter& painter, const ShownValues& values, const TensorGridLayout& grid,
                   const QTransform& to_screen, const QRectF& area) {
    const std::vector<int> axes = long_axes(values.slice, values.query.axes);
    const QFontMetrics metrics = painter.fontMetrics();
    const QRectF picture = to_screen.mapRect(QRectF(0, 0, static_cast<double>(grid.columns()),
                                                    static_cast<double>(grid.rows()))) &
                           area;
    const QRectF cells = to_screen.inverted().mapRect(picture);
    painter.setPen(colors().muted);
    for (const bool across : {true, false}) {
        const double room = across ? widest_index(metrics, values) + 14 : metrics.height() + 4;
        const std::int64_t step = round_step(room / (across ? to_screen.m11() : to_screen.m22()));
        for (auto place = static_cast<std::int64_t>(across ? cells.left() : cells.top()) / step * step;
             !axes.empty() && static_cast<double>(place) < (across ? cells.right() : cells.bottom());
             place += step) {
            const std::optional<std::int64_t> element =
                grid.stretch_at({across ? 0 : place, across ? place : 0}).first;
            const QPointF at = to_screen.map(QPointF(1, 1) * (static_cast<double>(place) + 0.5));
            if (!element || !picture.contains(across ? QPointF(at.x(), picture.center().y())
                                                     : QPointF(picture.center().x(), at.y()))) {
                continue;
            }
            const QString text = QString::number(
                values.index_of(*element)[across || axes.size() == 1 ? axes.back() : axes[axes.size() - 2]]);
            QRectF box({}, QSizeF(metrics.horizontalAdvance(text), metrics.height()));
            box.moveCenter(across ? QPointF(at.x(), picture.top() - box.height() / 2 - 2)
                                  : QPointF(picture.left() - box.width() / 2 - 5, at.y()));
            painter.drawLine(across ? QLineF(at.x(), picture.top() - 3, at.x(), picture.top())
                                    : QLineF(picture.left() - 3, at.y(), picture.left(), at.y()));
            if (box.right() <= area.right() && box.bottom() <= area.bottom() + 3) {
                painter.drawText(box, Qt::AlignCenter, text);
            }
        }
    }
}

void paint_tile_names(QPainter& painter, const ShownValues& values, const TensorGridLayout& grid,
                      const QTransform& to_screen, const QRectF& area) {
    const std::vector<int> axes = long_axes(values.slice, values.query.axes);
    const QFontMetrics metrics = painter.fontMetrics();
    if (axes.size() < 3) {
        return;
    }
    const std::int64_t width = values.slice[axes.back()].count + 1;
    const std::int64_t height = values.slice[axes[axes.size() - 2]].count + 1;
    const QSizeF tile =
        to_screen.mapRect(QRectF(0, 0, static_cast<double>(width), static_cast<double>(height))).size();
    if (tile.height() < 2.8 * metrics.height() || tile.width() < metrics.height()) {
        return;
    }
    const QRectF cells = to_screen.inverted().mapRect(area) &
                         QRectF(0, 0, static_cast<double>(grid.columns()), static_cast<double>(grid.rows()));
    QColor backing = colors().paper;
    backing.setAlpha(200);
    painter.setPen(colors().ink);
    for (auto row = static_cast<std::int64_t>(cells.top()) / height * height;
         static_cast<double>(row) < cells.bottom(); row += height) {
        for (auto column = static_cast<std::int64_t>(cells.left()) / width * width;
             static_cast<double>(column) < cells.right(); column += width) {
            const std::optional<std::int64_t> element = grid.stretch_at({row, column}).first;
            QStringList parts;
            for (const int axis : std::span(axes).first(element ? axes.size() - 2 : 0)) {
                parts.append(QString::number(values.index_of(*element)[axis]));
            }
            const QRectF seen =
                QRectF(to_screen.map(QPointF(static_cast<double>(column), static_cast<double>(row))), tile) &
                area;
            if (const QRectF box(seen.topLeft(),
                                 QSizeF(metrics.horizontalAdvance(parts.join(',')) + 4, metrics.height()));
                element && seen.contains(box)) {
                painter.fillRect(box, backing);
                painter.drawText(box, Qt::AlignCenter, parts.join(','));
            }
        }
    }
}

void paint_color_legend(QPainter& painter, const QRect& line, const PictureSpec& picture,
                        bool has_negatives) {
    constexpr int swatch = 10;
    int x = line.left() + 2;
    const auto label = [&](const QString& text) {
        const int end = x + painter.fontMetrics().horizontalAdvance(text);
        painter.setPen(colors().muted);
        painter.drawText(line.adjusted(x, 0, 0, 0), Qt::AlignVCenter, end <= line.right() ? text : QString());
        x = end + 5;
    };
    const auto patch = [&](int length, const std::function<QColor(double)>& colour) {
        for (int step = 0; step < length; ++step) {
            painter.fillRect(x++, line.center().y() - swatch / 2, 1, swatch, colour(step / (length - 1.0)));
        }
        x += 4;
    };
    const bool is_image = picture.channels == 3;
    label(QString::number(is_image ? picture.offset : has_negatives ? -picture.range : 0, 'g', 3));
    patch(std::clamp(line.width() / 8, 20, 90), [&](double along) {
        return is_image ? QColor::fromHsvF(0, 0, static_cast<float>(along))
                        : value_color(has_negatives ? 2 * along - 1 : along);
    });
    label(QString::number(picture.offset + picture.range, 'g', 3));
    for (const auto& [colour, name] : {std::pair(colors().nan, "NaN"), std::pair(colors().infinity, "Inf")}) {
        patch(swatch, [&](double /*along*/) { return colour; });
        label(name);
    }
}

}  // namespace graphstep
