#pragma once

#include <compare>

#include "core/trace/ids.h"

namespace graphstep {

/// A point in successive replays, which are counted from 0.
struct ReplayPosition {
    int replay = 0;
    /// How many of its ops have run.
    OpId position = 0;
    auto operator<=>(const ReplayPosition&) const = default;
};

}  // namespace graphstep
