#pragma once

#include "core/analysis/op_call.h"

namespace graphstep {

/// A graph can hold a copy that does not block, to or from pinned memory. It does not hold what the host does
/// on either side of that copy.
struct PinnedCopyFaults {
    /// By op: it uploads what the host has computed in this run from state, inputs or random numbers.
    std::vector<bool> stale_uploads;
    /// By op: the host goes on to read what it downloads.
    std::vector<bool> awaited_downloads;
};

PinnedCopyFaults find_pinned_copy_faults(const Symbols& symbols, const Run& run);

}  // namespace graphstep
