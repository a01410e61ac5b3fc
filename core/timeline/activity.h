#pragma once

#include <functional>

#include "core/timeline/timeline.h"

// How time is spent in a stretch of a timeline.
namespace graphstep {

struct Occupancy {
    /// While at least one of the rows has a slice, and while two or more have.
    std::int64_t busy_ns = 0;
    std::int64_t overlap_ns = 0;
};

Occupancy sweep_activity(const Timeline& timeline, std::span<const RowId> rows, Interval range,
                         const std::function<void(Interval)>& on_gap = {});

/// The slices of one name. Only their time inside the range counts.
struct NameTotal {
    std::string title;
    std::string name;
    SliceKind kind = SliceKind::kernel;
    std::int64_t count = 0;
    std::int64_t total_ns = 0;
    std::int64_t longest_ns = 0;

    void add(std::int64_t slices, std::int64_t ns);
    double mean_ns() const {
        return count == 0 ? 0 : static_cast<double>(total_ns) / static_cast<double>(count);
    }
};

/// Largest first.
std::vector<NameTotal> totals_by_name(const Timeline& timeline, std::span<const RowId> rows, Interval range);

/// The rows whose time counts as a section's: those of work or, if it has none, the `nested` or outermost
/// rows of its threads.
std::vector<RowId> counted_rows(const Timeline& timeline, SectionId section, bool nested);

struct TimelineCounts {
    std::int64_t slices = 0;
    std::int64_t kernels = 0;
    std::int64_t memcpys = 0;
    std::int64_t memsets = 0;
    std::int64_t streams = 0;
    std::int64_t graph_launches = 0;
    std::int64_t kernel_time_ns = 0;
    bool operator==(const TimelineCounts&) const = default;
};

TimelineCounts count_slices(const Timeline& timeline);

}  // namespace graphstep
