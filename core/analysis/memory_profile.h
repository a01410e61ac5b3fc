#pragma once

#include <string>
#include <vector>

#include "core/trace/run.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// The memory of a one-stream replay that frees each storage after its last use, worked out from the recorded
/// sizes. What kernels allocate for themselves is not in it.
struct MemoryProfile {
    /// Inputs, weights, buffers and constants, which are there throughout.
    std::int64_t resident_bytes = 0;
    /// By op, while it runs; the resident bytes included.
    std::vector<std::int64_t> live_bytes;
    /// `no_id` if there are no ops.
    OpId peak_op = no_id;
    /// Largest first.
    std::vector<StorageId> alive_at_peak;
    /// By storage, as `last_uses` gives it.
    std::vector<OpId> last_use;

    std::int64_t peak_bytes() const { return peak_op == no_id ? resident_bytes : live_bytes[peak_op]; }
};

MemoryProfile memory_profile(const Run& run);
/// Its name in the model, or else "result of op 3 (relu in layer1)".
std::string storage_text(const Symbols& symbols, const Run& run, StorageId id);

}  // namespace graphstep
