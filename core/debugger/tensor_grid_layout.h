#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace graphstep {

/// How a tensor's elements are spread over rows and columns: as tiles side by side, a cell apart.
/// Elements are counted in C order.
class TensorGridLayout {
public:
    enum class Kind {
        table,   ///< the last axis gives the columns and all others the rows; one axis alone is a column
        plane,   ///< one tile of the mosaic
        mosaic,  ///< a tile for each plane of the last two axes, leaving out axes of size 1
    };
    struct Cell {
        std::int64_t row = 0;
        std::int64_t column = 0;
        bool operator==(const Cell&) const = default;
    };
    /// Consecutive elements in one row, or a gap.
    struct Stretch {
        std::optional<std::int64_t> first;
        std::int64_t length = 1;
    };

    TensorGridLayout() = default;
    TensorGridLayout(Kind kind, std::span<const std::int64_t> sizes, std::int64_t plane = 0);

    std::int64_t rows() const {
        return tiles_ == 0 ? 0 : (tiles_ + across_ - 1) / across_ * (height_ + 1) - 1;
    }
    std::int64_t columns() const { return tiles_ == 0 ? 0 : across_ * (width_ + 1) - 1; }
    std::int64_t planes() const { return tiles_ == 0 ? 0 : (elements_ - 1) / plane_elements() + 1; }
    std::int64_t plane_elements() const { return height_ * width_; }

    /// What lies from this cell to the right, as far as it goes on without a break.
    Stretch stretch_at(Cell cell) const;
    /// Nothing if the element is in another plane.
    std::optional<Cell> cell_of(std::int64_t element) const;
    bool operator==(const TensorGridLayout&) const = default;

private:
    std::int64_t elements_ = 0;
    std::int64_t height_ = 1;
    std::int64_t width_ = 1;
    std::int64_t first_tile_ = 0;
    std::int64_t tiles_ = 0;
    std::int64_t across_ = 1;
};

}  // namespace graphstep
