#pragma once

#include "core/import/event_stream.h"
#include "core/timeline/timeline.h"
#include "core/trace/capture.h"

// What the words in a trace mean: PyTorch's profiler's, old and new, and those of our own exports.
namespace graphstep {

/// `is_ours` if graphstep wrote the thread, since a capture's categories are words that any trace may use.
SliceKind kind_of_slice(std::string_view category, std::string_view name, bool is_ours);
Layer layer_of(SliceKind kind);
/// It only repeats what the correlation ids say.
bool is_launch_flow(const TraceEvent& event);
/// Equal for the steps of one flow, or the edges of one async slice.
std::uint64_t chain_of(const TraceEvent& event, bool by_name);
/// A serial number, or one that the lane or the times already give.
bool is_bookkeeping_argument(std::string_view key, SliceKind kind);
/// "samples", for a phase that is not shown.
std::string unshown_phase_text(std::string_view phase);

/// Nothing if it gives no rank. The size of the job is 0 if it gives none.
std::optional<Membership> trace_membership(const TraceHeader& header);
/// Device and versions, for the devices that the timeline's lanes use.
std::string trace_caption(const TraceHeader& header, const Timeline& timeline, bool with_rank);

}  // namespace graphstep
