#include "core/debugger/tensor_grid_layout.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace graphstep {
namespace {

/// A line of up to this many elements is drawn as one row; a longer one is wrapped.
constexpr std::int64_t longest_line = 32;

std::int64_t root_of(double value) {
    return static_cast<std::int64_t>(std::ceil(std::sqrt(value)));
}

}  // namespace

TensorGridLayout::TensorGridLayout(Kind kind, std::span<const std::int64_t> sizes, std::int64_t plane)
    : elements_(1) {
    std::vector<std::int64_t> long_axes;
    for (const std::int64_t size : sizes) {
        elements_ *= size;
        if (size > 1) {
            long_axes.push_back(size);
        }
    }
    if (elements_ == 0) {
        return;
    }
    tiles_ = 1;
    if (kind == Kind::table) {
        width_ = sizes.size() < 2 ? 1 : sizes.back();
        height_ = elements_ / width_;
    } else if (long_axes.size() < 2) {
        width_ = elements_ <= longest_line ? elements_ : root_of(static_cast<double>(elements_));
        height_ = (elements_ + width_ - 1) / width_;
    } else {
        width_ = long_axes.back();
        height_ = long_axes[long_axes.size() - 2];
    }
    if (kind == Kind::plane) {
        first_tile_ = std::clamp<std::int64_t>(plane, 0, planes() - 1);
    } else if (kind == Kind::mosaic) {
        tiles_ = planes();
        across_ = std::min(
            tiles_, root_of(static_cast<double>(tiles_ * (height_ + 1)) / static_cast<double>(width_ + 1)));
    }
}

TensorGridLayout::Stretch TensorGridLayout::stretch_at(Cell cell) const {
    const std::int64_t tile = cell.row / (height_ + 1) * across_ + cell.column / (width_ + 1);
    const std::int64_t row = cell.row % (height_ + 1);
    const std::int64_t column = cell.column % (width_ + 1);
    if (cell.row < 0 || cell.column < 0 || cell.row >= rows() || cell.column >= columns() || row == height_ ||
        tile >= tiles_) {
        return {std::nullopt, std::numeric_limits<std::int64_t>::max()};
    }
    const std::int64_t first = ((first_tile_ + tile) * height_ + row) * width_ + column;
    if (column == width_ || first >= elements_) {
        return {};
    }
    return {first, std::min(width_ - column, elements_ - first)};
}

std::optional<TensorGridLayout::Cell> TensorGridLayout::cell_of(std::int64_t element) const {
    const std::int64_t tile = element / plane_elements() - first_tile_;
    if (element < 0 || element >= elements_ || tile < 0 || tile >= tiles_) {
        return std::nullopt;
    }
    return Cell{tile / across_ * (height_ + 1) + element / width_ % height_,
                tile % across_ * (width_ + 1) + element % width_};
}

}  // namespace graphstep
