#pragma once

#include <string>
#include <vector>

#include "core/trace/json.h"

// What the window asks the engine about tensors, and the answers.
namespace graphstep {

/// Some of a tensor's values at one moment of the replay.
struct TensorQuery {
    /// How many ops have run.
    OpId position = 0;
    TensorId tensor = no_id;
    /// In NumPy's syntax; empty for the whole tensor.
    std::string slice;
    bool operator==(const TensorQuery&) const = default;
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
};

/// Part of the values laid out as a table: the last axis gives the columns, and all the others the rows.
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
    /// Row by row, each with the fewest digits that identify the value in its dtype.
    std::vector<std::string> texts;
};

GRAPHSTEP_DECLARE_JSON(TensorQuery);
GRAPHSTEP_DECLARE_JSON(TensorStatistics);
GRAPHSTEP_DECLARE_JSON(CellWindow);
GRAPHSTEP_DECLARE_JSON(Cells);

}  // namespace graphstep
