#pragma once

#include "core/export/table.h"
#include "core/timeline/search.h"

namespace graphstep {

/// A few lines, for a tooltip.
std::string slice_summary(const Arrangement& arrangement, Pick pick);
/// All that is known of a slice, a fact a row.
Table slice_table(const Arrangement& arrangement, Pick pick, const Neighbours& neighbours);

}  // namespace graphstep
