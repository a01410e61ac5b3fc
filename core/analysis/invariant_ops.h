#pragma once

#include "core/trace/run.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// Whether all that the op does is to write values that depend on its arguments alone.
bool is_pure(const Operator& called, const Op& op);

/// The ops and storages whose values are the same in every replay, since they depend on no input, state or
/// generator.
struct Invariants {
    /// By op. The marked ones can run once, in order, before all the others.
    std::vector<bool> ops;
    /// By storage, whether only those ops write it.
    std::vector<bool> storages;
};

Invariants find_invariants(const Symbols& symbols, const Run& run);

}  // namespace graphstep
