#pragma once

#include "core/timeline/timeline.h"

namespace graphstep {

/// A profiler's record that a stream, or the host, waited for what another stream had been given.
struct TracedEventWait {
    /// `no_id` if it was the host.
    LaneId waiting = no_id;
    LaneId awaited = no_id;
    /// The correlation ids of the call that waited, and of the one that recorded the event.
    std::uint32_t wait_call = 0;
    std::uint32_t record_call = 0;
};

/// Joins a trace's GPU work to the host by correlation ids: groups the work of each graph launch, and adds
/// the arrows of launches and waits.
void link_gpu_work(Timeline& timeline, SectionId section, std::span<const TracedEventWait> waits);

/// The slice of another layer of its lane that starts when this one does, or else this one. It leads from a
/// graph's span to its first node, and back.
SliceRef starting_with(const Timeline& timeline, SliceRef at, Layer layer);

/// Of these rows' slices, the one that ends last at or before `ns`. Its row is `no_id` if there is none.
SliceRef last_ended(const Timeline& timeline, std::span<const RowId> rows, std::int64_t ns);

}  // namespace graphstep
