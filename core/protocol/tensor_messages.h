#pragma once

#include <string>
#include <vector>

#include "core/debugger/replay_position.h"
#include "core/debugger/tensor_grid_layout.h"
#include "core/trace/json.h"

// What the window asks the engine about tensors, and the answers.
namespace graphstep {

enum class Side {
    replay,
    reference,
    difference,  ///< replay less reference; 0 where both are NaN or the same infinity
};

/// Another tensor of the same replays, which takes the place of the reference's.
struct HeldTensor {
    int replay = 0;
    OpId position = 0;
    TensorId tensor = no_id;
    std::string slice;

    auto operator<=>(const HeldTensor&) const = default;
};

/// Some of a tensor's values at one position of a replay.
struct TensorQuery {
    int replay = 0;
    OpId position = 0;
    TensorId tensor = no_id;
    /// In NumPy's syntax; empty for the whole tensor.
    std::string slice;
    Side side = Side::replay;
    /// On a GPU: the values are the CUDA graph's, launched up to this node of the last op that has run.
    /// It counts from that op's first node.
    int kernel = no_id;
    /// The order in which to take the whole tensor's axes, as `permute` takes it; empty for their own.
    std::vector<int> axes;
    std::optional<HeldTensor> held;

    ReplayPosition replay_position() const { return {replay, position}; }
    auto operator<=>(const TensorQuery&) const = default;
};

/// Complex values count by magnitude. The four figures leave out NaN and infinity, and are NaN if nothing is
/// left.
struct TensorStatistics {
    std::vector<std::int64_t> sizes;
    double minimum = 0;
    double maximum = 0;
    double mean = 0;
    double deviation = 0;
    std::int64_t nans = 0;
    std::int64_t infinities = 0;
    std::int64_t zeros = 0;
    /// In C order: the first NaN, else the first infinity, else the largest magnitude; -1 if it is empty.
    std::int64_t worst = -1;
    std::string worst_text;
    /// Whether the dtype holds whole numbers only.
    bool whole = false;

    std::int64_t elements() const;
    /// The largest finite one, or 0.
    double magnitude() const;
};

inline constexpr std::int64_t most_cells = 1 << 16;

/// Part of a `TensorGridLayout`.
struct CellWindow {
    std::int64_t first_row = 0;
    std::int64_t rows = 0;
    std::int64_t first_column = 0;
    std::int64_t columns = 0;
    bool operator==(const CellWindow&) const = default;
};

struct Cells {
    /// The window that was asked for, cut to the table.
    CellWindow window;
    /// Row by row, each with the fewest digits that identify the value.
    std::vector<std::string> texts;
};

/// A heat map to draw, with one byte a pixel, row by row. A pixel stands for a block of cells, and shows the
/// worst of them, so that a lone NaN is seen at any zoom.
struct PictureSpec {
    /// Finite values run from `-full` to `full`, and only 0 gives 0.
    enum Level : std::int8_t { gap = -128, full = 120, infinity = 126, nan = 127 };

    TensorGridLayout::Kind kind = TensorGridLayout::Kind::plane;
    std::int64_t plane = 0;
    /// In pixels.
    CellWindow window;
    std::int64_t row_step = 1;
    std::int64_t column_step = 1;
    /// The magnitude that gives `full`.
    double range = 1;
    /// What is taken from each value first.
    double offset = 0;
    /// As many pictures follow one another, from `plane` on: 3 for red, green and blue.
    int channels = 1;
    bool operator==(const PictureSpec&) const = default;
};

/// Bins of equal width. NaN and infinity are in none.
struct Histogram {
    double low = 0;
    double high = 0;
    std::vector<std::int64_t> counts;
};

/// One event in the history of an element.
struct ElementWrite {
    int replay = 0;
    /// For a what-if, the op that it follows, which may be `no_id`.
    OpId op = no_id;
    bool is_edit = false;
    /// The tensor that was written, and the element's index in it.
    TensorId view = no_id;
    std::vector<std::int64_t> index;
    /// Empty if the memory had no value yet.
    std::string before;
    std::string after;
    /// The op writes chosen elements only, and this was not one of them.
    bool passed_over = false;
};

struct ElementHistory {
    std::vector<ElementWrite> writes;
    /// Its value before the first op, if it had one.
    std::string initial;
    /// Why later writes are missing, if they are.
    std::string interruption;
};

NLOHMANN_JSON_SERIALIZE_ENUM(Side, {{Side::replay, "replay"},
                                    {Side::reference, "reference"},
                                    {Side::difference, "difference"}})
GRAPHSTEP_DECLARE_JSON(ReplayPosition);
GRAPHSTEP_DECLARE_JSON(HeldTensor);
GRAPHSTEP_DECLARE_JSON(TensorQuery);
GRAPHSTEP_DECLARE_JSON(TensorStatistics);
GRAPHSTEP_DECLARE_JSON(CellWindow);
GRAPHSTEP_DECLARE_JSON(Cells);
GRAPHSTEP_DECLARE_JSON(PictureSpec);
GRAPHSTEP_DECLARE_JSON(Histogram);
GRAPHSTEP_DECLARE_JSON(ElementWrite);
GRAPHSTEP_DECLARE_JSON(ElementHistory);

}  // namespace graphstep
