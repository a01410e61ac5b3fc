#pragma once

#include "core/timeline/search.h"
#include "views/timeline/band_layout.h"

namespace graphstep {

// How the keyboard gets from one slice to another.

/// The band that shows a slice, or null.
const Band* band_of(const Arrangement& arrangement, Pick pick);
/// On the next line down or up that has slices, the one nearest to a shown time. Without `from`, the lines
/// are taken from the top or from the bottom.
std::optional<Pick> pick_on_next_line(const BandLayout& layout, std::optional<Pick> from, std::int64_t ns,
                                      int direction);
/// `range` with one more slice of the row at its end, or at its start.
Interval range_with_next_slice(const Arrangement& arrangement, int file, RowId row, Interval range,
                               int direction);

}  // namespace graphstep
