#pragma once

#include "core/trace/run.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// The ops that compute again what an earlier op of the run has computed.
struct RepeatedOps {
    /// By op. The marked ones need not run.
    std::vector<bool> ops;
    /// By storage, the earlier one that holds the same bytes, or else itself.
    std::vector<StorageId> originals;
};

/// `may_share` says by storage whether it may stand for another, or be stood for.
RepeatedOps find_repeated_ops(const Symbols& symbols, const Run& run, const std::vector<bool>& may_share);

}  // namespace graphstep
