#include "views/values/heat_map.h"

#include <QKeyEvent>
#include <QPainter>

#include "views/keys/view_keys.h"
#include "views/theme/theme.h"
#include "views/values/value_colors.h"

namespace graphstep {
namespace {

constexpr int legend_height = 22;
constexpr double largest_cell = 64;
/// A sheet that would be thinner than this on screen is stretched.
constexpr double thinnest_side = 48;
constexpr double smallest_mark = 9;

/// By the byte that the engine sends.
QList<QRgb> palette_of_levels() {
    QList<QRgb> colours;
    for (int byte = 0; byte < 256; ++byte) {
        const auto level = static_cast<std::int8_t>(byte);
        colours.append((level == PictureSpec::gap   ? colors().rule
                        : level == PictureSpec::nan ? colors().nan
                        : level == PictureSpec::infinity
                            ? colors().infinity
                            : value_color(level / static_cast<double>(PictureSpec::full)))
                           .rgb());
    }
    return colours;
}

struct Span {
    std::int64_t step = 1;
    std::int64_t first = 0;
    std::int64_t count = 0;
};

/// The picture's pixels that cover one side of the screen. None is smaller than the screen's own, since
/// scaling down could drop the one that shows a NaN.
Span visible_span(double origin, double zoom, double pixels, std::int64_t cells) {
    const auto step =
        static_cast<std::int64_t>(std::clamp(std::ceil(1 / zoom), 1.0, static_cast<double>(cells)));
    const auto at = [&](double cell) {
        return static_cast<std::int64_t>(std::clamp(cell, 0.0, static_cast<double>(cells - 1))) / step;
    };
    return {step, at(origin), at(origin + pixels / zoom) - at(origin) + 1};
}

}  // namespace

HeatMap::HeatMap(Playback& playback) : playback_(playback) {
    setFocusPolicy(Qt::StrongFocus);
    setToolTip("The wheel, + and - zoom; drag to pan; Space fits.");
    on_theme_change(this, [this] { picture_.setColorTable(palette_of_levels()); });
    auto* keys = new ViewKeys(this, "Heat map and mosaic");
    keys->add_arrows("Move the mark", std::bind_front(&HeatMap::move_mark, this));
    keys->add({Qt::Key_Plus, Qt::Key_Equal}, "Zoom in on the mark", [this] { zoom(2, mark_on_screen()); });
    keys->add({Qt::Key_Minus}, "Zoom out", [this] { zoom(0.5, mark_on_screen()); });
    keys->add({Qt::Key_Space}, "Fit everything", [this] { Q_EMIT camera_moved(std::nullopt); });
}

void HeatMap::show_values(const std::optional<ShownValues>& values, TensorGridLayout::Kind kind,
                          double range) {
    values_ = values;
    requested_ = {.kind = kind, .plane = requested_.plane, .range = range};
    picture_ = {};
    if (values_) {
        const TensorGridLayout earlier =
            std::exchange(grid_, {kind, values_->statistics.sizes, requested_.plane});
        if (earlier.rows() != grid_.rows() || earlier.columns() != grid_.columns()) {
            camera_.reset();
        }
    }
    update();
}

void HeatMap::set_element(std::int64_t element) {
    element_ = element;
    if (values_ && requested_.kind == TensorGridLayout::Kind::plane && !grid_.cell_of(element)) {
        requested_.plane = element / grid_.plane_elements();
        show_values(values_, requested_.kind, requested_.range);
    }
    const std::optional<TensorGridLayout::Cell> cell = grid_.cell_of(element);
    if (camera_ && cell) {
        const QPointF off = on_screen(QRectF(cell->column, cell->row, 1, 1)).center();
        if (!area().contains(off)) {
            camera_->origin += QPointF((off.x() - area().center().x()) / camera_->zoom.width(),
                                       (off.y() - area().center().y()) / camera_->zoom.height());
        }
    }
    update();
}

void HeatMap::set_camera(const std::optional<Camera>& camera) {
    camera_ = camera;
    update();
}

QRectF HeatMap::area() const {
    return {0, 0, static_cast<double>(std::max(width(), 1)),
            static_cast<double>(std::max(height() - legend_height, 1))};
}

HeatMap::Camera HeatMap::fitted() const {
    const QSizeF cells = QSizeF(grid_.columns(), grid_.rows()).expandedTo({1, 1});
    const double even =
        std::min({area().width() / cells.width(), area().height() / cells.height(), largest_cell});
    const auto stretched = [&](double count, double room) {
        return std::max(even, std::min(thinnest_side, room) / count);
    };
    const QSizeF zoom(stretched(cells.width(), area().width()), stretched(cells.height(), area().height()));
    return {{(cells.width() - area().width() / zoom.width()) / 2,
             (cells.height() - area().height() / zoom.height()) / 2},
            zoom};
}

QRectF HeatMap::on_screen(QRectF cells) const {
    const auto [origin, zoom] = camera();
    return QTransform::fromScale(zoom.width(), zoom.height()).mapRect(cells.translated(-origin));
}

void HeatMap::fetch() {
    const auto [origin, zoom] = camera();
    const double ratio = devicePixelRatio();
    const Span rows = visible_span(origin.y(), zoom.height() * ratio, area().height() * ratio, grid_.rows());
    const Span columns =
        visible_span(origin.x(), zoom.width() * ratio, area().width() * ratio, grid_.columns());
    const PictureSpec wanted{
        requested_.kind, requested_.plane, {rows.first, rows.count, columns.first, columns.count},
        rows.step,       columns.step,     requested_.range};
    if (std::exchange(requested_, wanted) == wanted) {
        return;
    }
    playback_.request(PictureRequest{values_->query, wanted}, this,
                      [this, rows, columns, wanted, query = values_->query](const auto& answer) {
                          if (!values_ || query != values_->query || wanted != requested_ ||
                              std::ssize(answer.result.levels) != rows.count * columns.count) {
                              return;
                          }
                          picture_ = QImage(reinterpret_cast<const uchar*>(answer.result.levels.data()),
                                            columns.count, rows.count, columns.count, QImage::Format_Indexed8)
                                         .copy();
                          picture_.setColorTable(palette_of_levels());
                          picture_cells_ = QRectF(columns.first * columns.step, rows.first * rows.step,
                                                  columns.count * columns.step, rows.count * rows.step);
                          update();
                      });
}

void HeatMap::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors().chrome);
    if (!values_ || grid_.rows() == 0) {
        return;
    }
    fetch();
    paint_legend(painter);
    painter.setClipRect(area());
    // Hatched until it arrives, so that it is not taken for zeros.
    const QRectF whole = on_screen(QRectF(0, 0, grid_.columns(), grid_.rows())) & area();
    painter.fillRect(whole, QBrush(colors().faint, Qt::BDiagPattern));
    if (!picture_.isNull()) {
        painter.setClipRect(whole);
        painter.drawImage(on_screen(picture_cells_), picture_);
        painter.setClipRect(area());
    }
    if (const std::optional<TensorGridLayout::Cell> cell = grid_.cell_of(element_)) {
        const QRectF box = on_screen(QRectF(cell->column, cell->row, 1, 1));
        QRectF mark({}, box.size().expandedTo({smallest_mark, smallest_mark}));
        mark.moveCenter(box.center());
        painter.setPen(QPen(colors().good, 2));
        painter.drawRect(mark);
    }
}

void HeatMap::paint_legend(QPainter& painter) const {
    constexpr int swatch = 10;
    const int top = height() - legend_height;
    int x = 2;
    const auto label = [&](const QString& text) {
        painter.setPen(colors().muted);
        painter.drawText(QRect(x, top, width(), legend_height), Qt::AlignVCenter, text);
        x += fontMetrics().horizontalAdvance(text) + 5;
    };
    const auto patch = [&](int length, const std::function<QColor(double)>& colour) {
        for (int step = 0; step < length; ++step) {
            painter.fillRect(x++, top + (legend_height - swatch) / 2, 1, swatch,
                             colour(step / (length - 1.0)));
        }
        x += 4;
    };
    const bool has_negatives = values_->statistics.minimum < 0;
    label(has_negatives ? QString::number(-requested_.range, 'g', 3) : "0");
    patch(std::clamp(width() / 8, 20, 90),
          [&](double along) { return value_color(has_negatives ? 2 * along - 1 : along); });
    label(QString::number(requested_.range, 'g', 3));
    for (const auto& [colour, name] : {std::pair(colors().nan, "NaN"), std::pair(colors().infinity, "Inf")}) {
        patch(swatch, [&](double /*along*/) { return colour; });
        label(name);
    }
}

void HeatMap::zoom(double factor, QPointF around) {
    const auto [origin, from] = camera();
    const QSizeF least = fitted().zoom;
    if (from.width() * factor <= least.width() && from.height() * factor <= least.height()) {
        Q_EMIT camera_moved(std::nullopt);
        return;
    }
    const QSizeF to = (from * factor).boundedTo({largest_cell, largest_cell}).expandedTo(least);
    Q_EMIT camera_moved(Camera{origin + QPointF(around.x() / from.width() - around.x() / to.width(),
                                                around.y() / from.height() - around.y() / to.height()),
                               to});
}

void HeatMap::wheelEvent(QWheelEvent* event) {
    zoom(std::pow(1.003, event->angleDelta().y()), event->position());
}

void HeatMap::mousePressEvent(QMouseEvent* event) {
    last_pointer_ = event->position();
    dragged_ = false;
}

void HeatMap::mouseMoveEvent(QMouseEvent* event) {
    const QPointF moved = event->position() - last_pointer_;
    if (dragged_ || moved.manhattanLength() > 3) {
        dragged_ = true;
        last_pointer_ = event->position();
        const auto [origin, zoom] = camera();
        Q_EMIT camera_moved(
            Camera{origin - QPointF(moved.x() / zoom.width(), moved.y() / zoom.height()), zoom});
    }
}

void HeatMap::mouseReleaseEvent(QMouseEvent* event) {
    if (const auto [origin, zoom] = camera(); !dragged_ && area().contains(event->position())) {
        choose({static_cast<std::int64_t>(std::floor(origin.y() + event->position().y() / zoom.height())),
                static_cast<std::int64_t>(std::floor(origin.x() + event->position().x() / zoom.width()))});
    }
}

void HeatMap::choose(TensorGridLayout::Cell cell) {
    if (const std::optional<std::int64_t> element = grid_.stretch_at(cell).first; element && values_) {
        Q_EMIT element_chosen(*element);
    }
}

QPointF HeatMap::mark_on_screen() const {
    const TensorGridLayout::Cell cell = grid_.cell_of(element_).value_or(TensorGridLayout::Cell());
    return on_screen(QRectF(cell.column, cell.row, 1, 1)).center();
}

void HeatMap::move_mark(int right, int down) {
    const TensorGridLayout::Cell cell = grid_.cell_of(element_).value_or(TensorGridLayout::Cell());
    const int reach = grid_.stretch_at({cell.row + down, cell.column + right}).first ? 1 : 2;
    choose({cell.row + reach * down, cell.column + reach * right});
}

}  // namespace graphstep
