#pragma once

#include <functional>

#include "core/timeline/arrangement.h"

namespace graphstep {

/// Takes a large export piece by piece.
using TextSink = std::function<void(std::string_view)>;

/// The spellings in an exported trace, by which it is read back.
inline constexpr std::array<std::pair<std::string_view, SliceKind>, 8> capture_categories{{
    {"module", SliceKind::module},
    {"forward", SliceKind::forward},
    {"backward", SliceKind::backward},
    {"view", SliceKind::view},
    {"collective", SliceKind::exchange},
    {"call", SliceKind::whole_call},
    {"launch", SliceKind::launch},
    {"unmatched", SliceKind::unmatched},
}};
inline constexpr std::array<std::string_view, 9> lane_kind_names{
    "host", "python", "stream", "syncs", "idle", "bookkeeping", "collectives", "arrivals", "counter"};

/// The slices that touch `range`, in Chrome's trace event format, with flows. Each lane is a thread, or
/// several if its slices cross, since Perfetto drops those that do not nest.
void write_chrome_trace(const Arrangement& arrangement, std::optional<Interval> range, const TextSink& write);

/// Exactly, with no more decimals than it needs.
std::string microseconds_text(std::int64_t ns);

}  // namespace graphstep
