#include "views/values/cell_grid.h"

#include <spdlog/fmt/ranges.h>

#include <QClipboard>
#include <QGuiApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QScrollBar>

#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/theme/elided.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/values/value_colors.h"

namespace graphstep {
namespace {

constexpr int rows_ahead = 40;
constexpr int columns_ahead = 10;
constexpr int cell_padding = 5;
constexpr int shown_digits = 4;

/// A scroll bar counts in an int, so along a longer side each of its steps is several cells.
std::int64_t cells_a_step(std::int64_t cells) {
    return 1 + (cells >> 30);
}

bool contains(const CellWindow& outer, const CellWindow& inner) {
    return inner.first_row >= outer.first_row &&
           inner.first_row + inner.rows <= outer.first_row + outer.rows &&
           inner.first_column >= outer.first_column &&
           inner.first_column + inner.columns <= outer.first_column + outer.columns;
}

bool is_complex_text(const std::string& text) {
    return text.ends_with('j');
}

/// The parts of "1.5-2j", or the one of a real number.
std::vector<double> numbers_in(const std::string& text) {
    for (std::size_t cut = 1; is_complex_text(text) && cut < text.size(); ++cut) {
        const std::optional<double> real = parse_real(std::string_view(text).substr(0, cut));
        const std::optional<double> imaginary =
            parse_real(std::string_view(text).substr(cut, text.size() - cut - 1));
        if ((text[cut] == '+' || text[cut] == '-') && real && imaginary) {
            return {*real, *imaginary};
        }
    }
    return {parse_real(text).value_or(text == "True" ? 1 : 0)};
}

/// The edge of the view would cut a number into another, so there it is left out.
void paint_text(QPainter& painter, const QRect& box, const QString& text) {
    const QRect room = box.adjusted(0, 0, -cell_padding, 0);
    if (room.right() < painter.window().width()) {
        painter.drawText(room, Qt::AlignRight | Qt::AlignVCenter,
                         elided(painter.fontMetrics(), text, Qt::ElideRight, room.width()));
    }
}

void scroll_into_view(QScrollBar* bar, std::int64_t cell, std::int64_t cells, int visible) {
    const std::int64_t first = bar->value() * cells_a_step(cells);
    const bool near = cell >= first - 1 && cell <= first + visible;
    if (cell < first || cell >= first + visible) {
        const std::int64_t wanted = !near ? cell - visible / 2 : cell < first ? cell : cell - visible + 1;
        bar->setValue(static_cast<int>(wanted / cells_a_step(cells)));
    }
}

}  // namespace

CellGrid::CellGrid(Playback& playback) : playback_(playback), cell_size_(1, fontMetrics().height() + 6) {
    setFrameShape(QFrame::NoFrame);
    setFocusPolicy(Qt::StrongFocus);
    add_keys();
}

void CellGrid::show_values(const std::optional<ShownValues>& values, double range) {
    values_ = values;
    range_ = range;
    cells_ = {};
    requested_ = {};
    viewport()->update();
    if (!values_) {
        return;
    }
    const TensorStatistics& figures = values_->statistics;
    const bool same_shape = std::exchange(grid_, {TensorGridLayout::Kind::table, figures.sizes}) ==
                            TensorGridLayout(TensorGridLayout::Kind::table, figures.sizes);
    column_axis_ = no_id;
    for (int place = 0; figures.sizes.size() > 1 && place < std::ssize(values_->slice); ++place) {
        const int axis = values_->query.axes.empty() ? place : values_->query.axes[place];
        column_axis_ = values_->slice[axis].dropped ? column_axis_ : axis;
    }
    const auto width_of = [&](const QString& text) {
        return fontMetrics().horizontalAdvance(text) + 2 * cell_padding;
    };
    cell_size_.setWidth(std::max(width_of(figures.whole ? "-8" + qt(figures.worst_text)
                                          : is_complex_text(figures.worst_text) ? "-8.888e-08-8.888e-08j"
                                                                                : "-8.888e+088"),
                                 width_of(column_label(grid_.columns() - 1))));
    label_width_ = std::max(width_of(row_label(0)), width_of(row_label(grid_.rows() - 1))) + cell_padding;
    update_scroll_bars();
    if (!same_shape) {
        verticalScrollBar()->setValue(0);
        horizontalScrollBar()->setValue(0);
    }
}

QSize CellGrid::whole_cells_visible() const {
    return QSize((viewport()->width() - label_width_) / cell_size_.width(),
                 viewport()->height() / cell_size_.height() - 1)
        .expandedTo({1, 1});
}

void CellGrid::update_scroll_bars() {
    const auto fit = [](QScrollBar* bar, std::int64_t cells, int visible) {
        const std::int64_t step = cells_a_step(cells);
        bar->setRange(0, static_cast<int>((std::max<std::int64_t>(cells - visible, 0) + step - 1) / step));
        bar->setPageStep(visible);
    };
    fit(verticalScrollBar(), grid_.rows(), whole_cells_visible().height());
    fit(horizontalScrollBar(), grid_.columns(), whole_cells_visible().width());
}

void CellGrid::resizeEvent(QResizeEvent* /*event*/) {
    update_scroll_bars();
}

CellWindow CellGrid::visible() const {
    const std::int64_t row = verticalScrollBar()->value() * cells_a_step(grid_.rows());
    const std::int64_t column = horizontalScrollBar()->value() * cells_a_step(grid_.columns());
    return {row, std::min<std::int64_t>(whole_cells_visible().height() + 1, grid_.rows() - row), column,
            std::min<std::int64_t>(whole_cells_visible().width() + 1, grid_.columns() - column)};
}

QString CellGrid::row_label(std::int64_t row) const {
    const std::vector<std::int64_t> index =
        values_->index_of(std::max<std::int64_t>(row, 0) * grid_.columns());
    QStringList parts;
    for (int axis = 0; axis < std::ssize(index); ++axis) {
        parts.append(axis == column_axis_ ? ":" : QString::number(index[axis]));
    }
    return (parts.endsWith(":") ? parts.first(parts.size() - 1) : parts).join(',');
}

QString CellGrid::column_label(std::int64_t column) const {
    return column_axis_ == no_id ? QString()
                                 : QString::number(values_->slice[column_axis_].start +
                                                   column * values_->slice[column_axis_].step);
}

void CellGrid::set_element(std::int64_t element, std::int64_t corner) {
    element_ = element;
    block_ = values_ && corner != element
                 ? block_between(values_->slice, corner, element, values_->query.axes)
                 : std::vector<AxisSlice>();
    if (const std::optional<TensorGridLayout::Cell> cell = grid_.cell_of(element)) {
        scroll_into_view(verticalScrollBar(), cell->row, grid_.rows(), whole_cells_visible().height());
        scroll_into_view(horizontalScrollBar(), cell->column, grid_.columns(), whole_cells_visible().width());
    }
    viewport()->update();
}

QString CellGrid::text_at(TensorGridLayout::Cell cell) const {
    const CellWindow& held = cells_.window;
    return contains(held, {cell.row, 1, cell.column, 1})
               ? qt(cells_.texts.at((cell.row - held.first_row) * held.columns + cell.column -
                                    held.first_column))
               : QString();
}

void CellGrid::fetch(const CellWindow& needed) {
    if (needed.rows <= 0 || contains(requested_, needed)) {
        return;
    }
    requested_ = {std::max<std::int64_t>(needed.first_row - rows_ahead, 0), needed.rows + 2 * rows_ahead,
                  std::max<std::int64_t>(needed.first_column - columns_ahead, 0),
                  needed.columns + 2 * columns_ahead};
    playback_.request(CellsRequest{values_->query, requested_}, this,
                      [this, query = values_->query](const auto& answer) {
                          if (answer.is_done() && values_ && query == values_->query) {
                              cells_ = answer.result;
                              viewport()->update();
                          }
                      });
}

void CellGrid::paint_cell(QPainter& painter, const QRect& box, TensorGridLayout::Cell cell) const {
    QString text = text_at(cell);
    painter.setPen(text.isEmpty() ? colors().faint : colors().ink);
    if (!text.isEmpty()) {
        const std::vector<double> parts = numbers_in(text.toStdString());
        const double value = parts.size() == 1 ? parts[0] : std::hypot(parts[0], parts[1]);
        if (!std::isfinite(value)) {
            painter.fillRect(box, std::isnan(value) ? colors().nan : colors().infinity);
            painter.setPen(colors().paper);
        } else if (value != 0) {
            painter.fillRect(box, value_color(0.35 * std::clamp(value / range_, -1.0, 1.0)));
        }
        if (!values_->statistics.whole) {
            text = qt(fmt::format("{:.{}g}", parts[0], shown_digits) +
                      (parts.size() == 1 ? "" : fmt::format("{:+.{}g}j", parts[1], shown_digits)));
        }
    }
    if (!block_.empty() &&
        place_in_slice(block_, values_->index_of(cell.row * grid_.columns() + cell.column))) {
        QColor wash = colors().accent;
        wash.setAlpha(60);
        painter.fillRect(box, wash);
    }
    paint_text(painter, box, text.isEmpty() ? "…" : text);
    if (grid_.cell_of(element_) == cell) {
        painter.setPen(QPen(hasFocus() ? colors().accent : colors().muted, 2));
        painter.drawRect(box.adjusted(1, 1, -1, -1));
    }
}

void CellGrid::paintEvent(QPaintEvent* /*event*/) {
    if (!values_) {
        return;
    }
    const CellWindow shown = visible();
    fetch(shown);
    QPainter painter(viewport());
    const int height = cell_size_.height();
    painter.fillRect(0, 0, viewport()->width(), height, colors().canvas);
    painter.fillRect(0, 0, label_width_, viewport()->height(), colors().canvas);
    for (int row = -1; row < shown.rows; ++row) {
        for (int column = -1; column < shown.columns; ++column) {
            const QRect box(QPoint(label_width_ + column * cell_size_.width(), (row + 1) * height),
                            cell_size_);
            painter.setPen(colors().muted);
            if (row >= 0 && column >= 0) {
                paint_cell(painter, box, {shown.first_row + row, shown.first_column + column});
            } else if (row >= 0) {
                painter.drawText(QRect(cell_padding, box.top(), label_width_, height), Qt::AlignVCenter,
                                 row_label(shown.first_row + row));
            } else if (column >= 0) {
                paint_text(painter, box, column_label(shown.first_column + column));
            }
        }
    }
}

void CellGrid::choose(TensorGridLayout::Cell cell, bool extends) {
    if (values_ && grid_.rows() > 0) {
        Q_EMIT element_chosen(std::clamp<std::int64_t>(cell.row, 0, grid_.rows() - 1) * grid_.columns() +
                                  std::clamp<std::int64_t>(cell.column, 0, grid_.columns() - 1),
                              extends);
    }
}

TensorGridLayout::Cell CellGrid::cell_at(QPoint point) const {
    const auto steps = [](int pixels, int size) { return pixels < 0 ? -1 : pixels / size; };
    return {visible().first_row + steps(point.y() - cell_size_.height(), cell_size_.height()),
            visible().first_column + steps(point.x() - label_width_, cell_size_.width())};
}

void CellGrid::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton && event->pos().x() >= label_width_ &&
        event->pos().y() >= cell_size_.height()) {
        choose(cell_at(event->pos()), event->modifiers().testFlag(Qt::ShiftModifier));
    }
}

void CellGrid::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons().testFlag(Qt::LeftButton)) {
        choose(cell_at(event->pos()), true);
    }
}

void CellGrid::add_keys() {
    const auto marked = [this] { return grid_.cell_of(element_).value_or(TensorGridLayout::Cell()); };
    const auto move = [this, marked](std::int64_t right, std::int64_t down) {
        choose({marked().row + down, marked().column + right});
    };
    auto* keys = new ViewKeys(this, "Grid of values");
    keys->add_arrows("Move the mark", move);
    keys->add({Qt::Key_PageUp}, "Go a page up", [this, move] { move(0, -whole_cells_visible().height()); });
    keys->add({Qt::Key_PageDown}, "Go a page down",
              [this, move] { move(0, whole_cells_visible().height()); });
    keys->add({Qt::Key_Home}, "Go to the start of the row", [this, move] { move(-grid_.columns(), 0); });
    keys->add({Qt::Key_End}, "Go to the end of the row", [this, move] { move(grid_.columns(), 0); });
    keys->add({Qt::CTRL | Qt::Key_Home}, "Go to the first element", [this] { choose({0, 0}); });
    keys->add({Qt::CTRL | Qt::Key_End}, "Go to the last element",
              [this] { choose({grid_.rows(), grid_.columns()}); });
    keys->add_arrows(
        "Select a block",
        [this, marked](int right, int down) { choose({marked().row + down, marked().column + right}, true); },
        Qt::ShiftModifier);
}

}  // namespace graphstep
