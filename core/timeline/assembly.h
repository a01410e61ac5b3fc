#pragma once

#include "core/timeline/timeline.h"

// The steps that make a timeline.
namespace graphstep {

inline constexpr int most_rows_in_a_layer = 2000;

LaneId add_lane(Timeline& timeline, Lane lane);
/// Takes slices in any order. One goes under the slice that holds it, or under those that it overlaps.
void add_rows(Timeline& timeline, LaneId lane, Layer layer, std::vector<Slice> slices);
/// A wait leaves from the end of a slice, and any other arrow from its start.
void add_arrow(Timeline& timeline, ArrowKind kind, SliceRef from, SliceRef to);
/// Over the work of one graph launch on one lane.
Slice graph_slice(Timeline& timeline, Interval time, std::int64_t nodes, std::uint32_t tag);
/// Adds the lanes of idle gaps and the summaries. Nothing may be added after it.
void finish_timeline(Timeline& timeline);

}  // namespace graphstep
