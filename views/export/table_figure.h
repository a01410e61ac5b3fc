#pragma once

#include "core/export/table.h"
#include "views/export/figure.h"

namespace graphstep {

/// The first rows of a table, ruled as in a paper, with its bars if there is room for them.
Figure table_figure(const Table& whole, const FigureSettings& settings);

}  // namespace graphstep
