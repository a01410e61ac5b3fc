#pragma once

#include "core/trace/run.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// What is the same in every replay: it depends on no input, no state and no generator.
struct Invariants {
    /// They can all run once, in order, before any other.
    std::vector<bool> ops;
    /// No other op writes these.
    std::vector<bool> storages;
};

Invariants find_invariants(const Symbols& symbols, const Run& run);

}  // namespace graphstep
