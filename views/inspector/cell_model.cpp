#include "views/inspector/cell_model.h"

#include <spdlog/fmt/ranges.h>

#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

/// Qt keeps a few bytes for each section of a header. A slice reaches whatever lies beyond.
constexpr std::int64_t most_sections = 1'000'000;
constexpr int rows_ahead = 40;
constexpr int columns_ahead = 12;

bool covers(const CellWindow& window, int row, int column) {
    return row >= window.first_row && row < window.first_row + window.rows && column >= window.first_column &&
           column < window.first_column + window.columns;
}

}  // namespace

CellModel::CellModel(ReplayEngine& engine, QObject* parent) : QAbstractTableModel(parent), engine_(engine) {
    fetch_timer_.setSingleShot(true);
    connect(&fetch_timer_, &QTimer::timeout, this, &CellModel::fetch);
}

void CellModel::show(TensorQuery query, std::vector<AxisSlice> slice, double largest_magnitude) {
    beginResetModel();
    query_ = std::move(query);
    slice_ = std::move(slice);
    largest_magnitude_ = largest_magnitude;
    std::int64_t elements = query_.tensor == no_id ? 0 : 1;
    column_axis_ = no_id;
    for (int axis = 0; axis < std::ssize(slice_); ++axis) {
        elements *= slice_[axis].count;
        column_axis_ = slice_[axis].dropped ? column_axis_ : axis;
    }
    const std::int64_t columns = elements == 0 ? 0 : column_axis_ == no_id ? 1 : slice_[column_axis_].count;
    columns_ = static_cast<int>(std::min(columns, most_sections));
    rows_ = static_cast<int>(std::min(columns == 0 ? 0 : elements / columns, most_sections));
    cells_ = {};
    requested_ = {};
    wanted_ = {};
    endResetModel();
}

void CellModel::clear() {
    show({}, {}, 0);
}

std::vector<std::int64_t> CellModel::element_at(const QModelIndex& index) const {
    return index_in_tensor(
        slice_, index.row() * (column_axis_ == no_id ? 1 : slice_[column_axis_].count) + index.column());
}

const std::string* CellModel::text_at(const QModelIndex& index) const {
    const CellWindow& window = cells_.window;
    if (covers(window, index.row(), index.column())) {
        return &cells_.texts.at((index.row() - window.first_row) * window.columns + index.column() -
                                window.first_column);
    }
    if (!covers(requested_, index.row(), index.column())) {
        wanted_ |= QRect(index.column(), index.row(), 1, 1);
        fetch_timer_.start(0);
    }
    return nullptr;
}

void CellModel::fetch() {
    const QRect wanted =
        std::exchange(wanted_, {}).adjusted(-columns_ahead, -rows_ahead, columns_ahead, rows_ahead) &
        QRect(0, 0, columns_, rows_);
    if (wanted.isEmpty()) {
        return;
    }
    requested_ = {wanted.top(), wanted.height(), wanted.left(), wanted.width()};
    engine_.request("cells", {{"query", query_}, {"window", requested_}}, this,
                    [this, query = query_, window = requested_](const Reply& reply) {
                        if (reply.status == Reply::Status::done && query == query_ && window == requested_) {
                            cells_ = reply.message.body;
                            requested_ = cells_.window;
                            Q_EMIT dataChanged(index(0, 0), index(rows_ - 1, columns_ - 1));
                        }
                    });
}

QVariant CellModel::data(const QModelIndex& index, int role) const {
    if (role == Qt::TextAlignmentRole) {
        return QVariant::fromValue(Qt::AlignRight | Qt::AlignVCenter);
    }
    const bool needs_value = role == Qt::DisplayRole || role == Qt::ToolTipRole ||
                             role == Qt::BackgroundRole || role == exact_role;
    const std::string* text = index.isValid() && needs_value ? text_at(index) : nullptr;
    if (text == nullptr) {
        return {};
    }
    bool is_real = false;
    const double value = qt(*text).toDouble(&is_real);
    switch (role) {
        case Qt::DisplayRole:
            return is_real && text->find_first_of(".e") != std::string::npos ? QString::number(value, 'g', 4)
                                                                             : qt(*text);
        case Qt::ToolTipRole:
            return qt(fmt::format("[{}] = {}", fmt::join(element_at(index), ", "), *text));
        case Qt::BackgroundRole:
            if (!std::isfinite(value)) {
                return tint(std::isnan(value) ? colors::error : colors::difference, 0.55);
            }
            return tint(value < 0 ? colors::forward : colors::backward,
                        *text == "True"          ? 0.5
                        : largest_magnitude_ > 0 ? 0.7 * std::min(std::abs(value) / largest_magnitude_, 1.0)
                                                 : 0);
        default:
            return qt(*text);
    }
}

QVariant CellModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (role != Qt::DisplayRole || column_axis_ == no_id) {
        return role == Qt::DisplayRole ? QString() : QVariant();
    }
    if (orientation == Qt::Horizontal) {
        return QString::number(slice_[column_axis_].start + section * slice_[column_axis_].step);
    }
    const std::vector<std::int64_t> element = element_at(index(section, 0));
    return qt(fmt::format("{}", fmt::join(std::span(element).first(column_axis_), ",")));
}

}  // namespace graphstep
