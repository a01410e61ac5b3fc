#include "views/values/heat_map.h"

#include <QKeyEvent>
#include <QPainter>

#include "views/keys/view_keys.h"
#include "views/theme/theme.h"
#include "views/values/heat_map_labels.h"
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

QImage image_of(const std::string& levels, QSize size, int channels) {
    if (channels == 1) {
        QImage image = QImage(reinterpret_cast<const uchar*>(levels.data()), size.width(), size.height(),
                              size.width(), QImage::Format_Indexed8)
                           .copy();
        image.setColorTable(palette_of_levels());
        return image;
    }
    QImage image(size, QImage::Format_RGB32);
    const std::span pixels(reinterpret_cast<QRgb*>(image.bits()), levels.size() / 3);
    for (std::size_t pixel = 0; pixel < pixels.size(); ++pixel) {
        const auto level = [&](int channel) {
            return static_cast<std::int8_t>(levels[channel * pixels.size() + pixel]);
        };
        const auto part = [&](int channel) {
            return std::max<int>(level(channel), 0) * 255 / PictureSpec::full;
        };
        const std::int8_t worst = std::max({level(0), level(1), level(2)});
        pixels[pixel] = worst == PictureSpec::nan        ? colors().nan.rgb()
                        : worst == PictureSpec::infinity ? colors().infinity.rgb()
                                                         : qRgb(part(0), part(1), part(2));
    }
    return image;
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
    setToolTip("The wheel, + and - zoom; drag to pan; Space fits. Shift and a drag select a block.");
    on_theme_change(this, [this] { show_values(values_, requested_); });
    auto* keys = new ViewKeys(this, "Heat map and mosaic");
    keys->add_arrows("Move the mark", std::bind_front(&HeatMap::move_mark, this, false));
    keys->add_arrows("Select a block", std::bind_front(&HeatMap::move_mark, this, true), Qt::ShiftModifier);
    keys->add({Qt::Key_Plus, Qt::Key_Equal}, "Zoom in on the mark", [this] { zoom(2, mark_on_screen()); });
    keys->add({Qt::Key_Minus}, "Zoom out", [this] { zoom(0.5, mark_on_screen()); });
    keys->add({Qt::Key_Space}, "Fit everything", [this] { Q_EMIT camera_moved(std::nullopt); });
}

void HeatMap::show_values(const std::optional<ShownValues>& values, const PictureSpec& look) {
    values_ = values;
    requested_ = {.kind = look.kind,
                  .plane = requested_.plane,
                  .range = look.range,
                  .offset = look.offset,
                  .channels = look.channels};
    picture_ = {};
    if (values_) {
        // The plane may be one of a larger tensor.
        const TensorGridLayout planes(TensorGridLayout::Kind::plane, values_->statistics.sizes);
        requested_.plane =
            std::clamp<std::int64_t>(requested_.plane, 0, std::max<std::int64_t>(planes.planes() - 1, 0));
        const TensorGridLayout earlier =
            std::exchange(grid_, {look.kind, values_->statistics.sizes, requested_.plane});
        if (earlier.rows() != grid_.rows() || earlier.columns() != grid_.columns()) {
            camera_.reset();
        }
    }
    update();
}

void HeatMap::set_element(std::int64_t element, std::int64_t corner) {
    element_ = element;
    corner_ = corner;
    if (values_ && requested_.kind == TensorGridLayout::Kind::plane && !grid_.cell_of(element)) {
        requested_.plane = element / grid_.plane_elements();
        show_values(values_, requested_);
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
    QRectF room(0, 0, width(), height() - legend_height);
    if (values_ && requested_.kind == TensorGridLayout::Kind::plane) {
        room -= index_margins(fontMetrics(), *values_);
    }
    return {room.topLeft(), room.size().expandedTo({1, 1})};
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

QTransform HeatMap::to_screen() const {
    const auto [origin, zoom] = camera();
    return {zoom.width(),
            0,
            0,
            zoom.height(),
            area().left() - origin.x() * zoom.width(),
            area().top() - origin.y() * zoom.height()};
}

void HeatMap::fetch() {
    const auto [origin, zoom] = camera();
    const double ratio = devicePixelRatio();
    const Span rows = visible_span(origin.y(), zoom.height() * ratio, area().height() * ratio, grid_.rows());
    const Span columns =
        visible_span(origin.x(), zoom.width() * ratio, area().width() * ratio, grid_.columns());
    PictureSpec wanted = requested_;
    wanted.window = {rows.first, rows.count, columns.first, columns.count};
    wanted.row_step = rows.step;
    wanted.column_step = columns.step;
    if (std::exchange(requested_, wanted) == wanted) {
        return;
    }
    PictureRequest request{values_->query, wanted};
    if (const std::vector<int> axes = long_axes(values_->slice, values_->query.axes); wanted.channels == 3) {
        request.picture.plane -= wanted.plane % values_->slice[axes[axes.size() - 3]].count;
    }
    playback_.request(
        request, this, [this, rows, columns, wanted, query = values_->query](const auto& answer) {
            if (!values_ || query != values_->query || wanted != requested_ ||
                std::ssize(answer.result.levels) != rows.count * columns.count * wanted.channels) {
                return;
            }
            picture_ = image_of(answer.result.levels,
                                QSize(static_cast<int>(columns.count), static_cast<int>(rows.count)),
                                wanted.channels);
            picture_cells_ = QRectF(columns.first * columns.step, rows.first * rows.step,
                                    columns.count * columns.step, rows.count * rows.step);
            update();
        });
}

std::optional<QColor> HeatMap::color_at(TensorGridLayout::Cell cell) const {
    const QPoint pixel(
        static_cast<int>(cell.column / requested_.column_step - requested_.window.first_column),
        static_cast<int>(cell.row / requested_.row_step - requested_.window.first_row));
    return picture_.valid(pixel) ? std::optional(picture_.pixelColor(pixel)) : std::nullopt;
}

void HeatMap::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors().chrome);
    if (!values_ || grid_.rows() == 0) {
        return;
    }
    fetch();
    paint_color_legend(painter, {0, height() - legend_height, width(), legend_height}, requested_,
                       values_->statistics.minimum < 0);
    // Hatched until it arrives, so that it is not taken for zeros.
    const QRectF whole = on_screen(QRectF(0, 0, grid_.columns(), grid_.rows())) & area();
    painter.fillRect(whole, QBrush(colors().faint, Qt::BDiagPattern));
    if (!picture_.isNull()) {
        painter.setClipRect(whole);
        painter.drawImage(on_screen(picture_cells_), picture_);
        painter.setClipping(false);
    }
    (requested_.kind == TensorGridLayout::Kind::mosaic ? paint_tile_names : paint_indices)(
        painter, *values_, grid_, to_screen(), area());
    painter.setClipRect(area());
    paint_marks(painter);
}

void HeatMap::paint_marks(QPainter& painter) const {
    const auto box_of = [this](TensorGridLayout::Cell cell) {
        return on_screen(QRectF(cell.column, cell.row, 1, 1));
    };
    const std::optional<TensorGridLayout::Cell> cell = grid_.cell_of(element_);
    if (!cell) {
        return;
    }
    if (const std::optional<TensorGridLayout::Cell> corner = grid_.cell_of(corner_);
        corner && corner != cell) {
        painter.setPen(QPen(colors().accent, 2, Qt::DashLine));
        painter.drawRect(box_of(*cell) | box_of(*corner));
    }
    QRectF mark({}, box_of(*cell).size().expandedTo({smallest_mark, smallest_mark}));
    mark.moveCenter(box_of(*cell).center());
    painter.setPen(QPen(colors().good, 2));
    painter.drawRect(mark);
}

void HeatMap::zoom(double factor, QPointF around) {
    const auto [origin, from] = camera();
    const QSizeF least = fitted().zoom;
    around -= area().topLeft();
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

TensorGridLayout::Cell HeatMap::cell_at(QPointF point) const {
    const QPointF cell = to_screen().inverted().map(point);
    return {static_cast<std::int64_t>(std::floor(cell.y())), static_cast<std::int64_t>(std::floor(cell.x()))};
}

void HeatMap::mousePressEvent(QMouseEvent* event) {
    last_pointer_ = event->position();
    dragged_ = false;
}

void HeatMap::mouseMoveEvent(QMouseEvent* event) {
    const QPointF moved = event->position() - last_pointer_;
    if (!dragged_ && moved.manhattanLength() <= 3) {
        return;
    }
    if (event->modifiers().testFlag(Qt::ShiftModifier)) {
        dragged_ ? void() : choose(cell_at(last_pointer_), false);
        choose(cell_at(event->position()), true);
    } else {
        const auto [origin, zoom] = camera();
        Q_EMIT camera_moved(
            Camera{origin - QPointF(moved.x() / zoom.width(), moved.y() / zoom.height()), zoom});
    }
    dragged_ = true;
    last_pointer_ = event->position();
}

void HeatMap::mouseReleaseEvent(QMouseEvent* event) {
    if (!dragged_ && event->button() == Qt::LeftButton && area().contains(event->position())) {
        choose(cell_at(event->position()), event->modifiers().testFlag(Qt::ShiftModifier));
    }
}

void HeatMap::choose(TensorGridLayout::Cell cell, bool extends) {
    if (const std::optional<std::int64_t> element = grid_.stretch_at(cell).first; element && values_) {
        Q_EMIT element_chosen(*element, extends);
    }
}

QPointF HeatMap::mark_on_screen() const {
    const TensorGridLayout::Cell cell = grid_.cell_of(element_).value_or(TensorGridLayout::Cell());
    return on_screen(QRectF(cell.column, cell.row, 1, 1)).center();
}

void HeatMap::move_mark(bool extends, int right, int down) {
    const TensorGridLayout::Cell cell = grid_.cell_of(element_).value_or(TensorGridLayout::Cell());
    const int reach = grid_.stretch_at({cell.row + down, cell.column + right}).first ? 1 : 2;
    choose({cell.row + reach * down, cell.column + reach * right}, extends);
}

}  // namespace graphstep
