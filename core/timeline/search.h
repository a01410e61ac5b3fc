#pragma once

#include "core/timeline/arrangement.h"

namespace graphstep {

/// A slice of one of an arrangement's files.
struct Pick {
    int file = 0;
    SliceRef slice;
    auto operator<=>(const Pick&) const = default;
};

/// In shown time.
Interval time_of(const Arrangement& arrangement, Pick pick);

struct Matches {
    /// By file and label, whether it matches.
    std::vector<std::vector<bool>> labels;
    /// In the order of their starts.
    std::vector<Pick> picks;
};

/// The slices of lanes that are not hidden whose name or arguments hold the text, in any case.
Matches find_slices(const Arrangement& arrangement, const std::string& text);

/// The slices that arrows join to this one, before it and after it. A graph's nodes share its launch.
struct Neighbours {
    std::vector<std::pair<ArrowKind, Arrow>> into;
    std::vector<std::pair<ArrowKind, Arrow>> out_of;
};
Neighbours neighbours_of(const Timeline& timeline, SliceRef at);

/// The innermost slice of a host lane's nested rows that holds this one, or one whose row is `no_id`.
SliceRef parent_of(const Timeline& timeline, SliceRef at);

}  // namespace graphstep
