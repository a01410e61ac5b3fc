#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "core/trace/run.h"

namespace graphstep {

/// A collective call, as far as comparing ranks needs it.
struct ComparableCall {
    Interval time;
    /// Equal for calls that could be parts of one collective.
    int signature = 0;
    /// The signature holds its sequence number, so calls that share it are parts of one.
    bool is_numbered = false;
    /// Its ranks may leave at different times, as the root of a broadcast can.
    bool has_root = false;
    /// Its place in the list that it came from.
    std::size_t index = 0;
};

/// No rank leaves a collective before the last has come, so a fair part of the shorter lies within the other.
inline bool run_together(Interval left, Interval right, std::int64_t slack_ns) {
    return std::min(left.end_ns(), right.end_ns()) - std::max(left.start_ns, right.start_ns) + slack_ns >=
           std::min(left.duration_ns, right.duration_ns) / 4;
}

struct ClockFit {
    /// Added to the other rank's times, it gives the reference's.
    std::int64_t offset_ns = 0;
    /// How far apart the ends of a collective still are, as a median.
    std::int64_t spread_ns = 0;
};

/// The offset at which two ranks' collectives end together, or nothing if none stands out. Both lists are in
/// the order of their ends. `hints` are rough offsets from other sources, the most trusted first.
std::optional<ClockFit> fit_clock(std::span<const ComparableCall> reference,
                                  std::span<const ComparableCall> other, std::span<const std::int64_t> hints);

}  // namespace graphstep
