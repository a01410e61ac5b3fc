#pragma once

#include <functional>

#include "core/timeline/timeline.h"

// How time is spent in a stretch of a timeline.
namespace graphstep {

/// Those that lie in the range, or partly so.
std::span<const Slice> slices_within(const SliceRow& row, Interval range);

struct Occupancy {
    /// While at least one of the rows has a slice, and while two or more have.
    std::int64_t busy_ns = 0;
    std::int64_t overlap_ns = 0;
};

Occupancy sweep_activity(const Timeline& timeline, std::span<const RowId> rows, Interval range,
                         const std::function<void(Interval)>& on_gap = {});

/// The slices of one name. Only their time inside the range counts.
struct NameTotal {
    /// Any one with that name.
    LabelId label = 0;
    std::uint32_t count = 0;
    std::int64_t total_ns = 0;
    std::int64_t longest_ns = 0;

    void add(const NameTotal& more);
    double mean_ns() const {
        return count == 0 ? 0 : static_cast<double>(total_ns) / static_cast<double>(count);
    }
};

/// Largest first.
std::vector<NameTotal> totals_by_name(const Timeline& timeline, std::span<const RowId> rows, Interval range);
/// The same from a total for each label.
std::vector<NameTotal> merged_by_name(const Timeline& timeline, std::vector<NameTotal> totals);

/// The rows whose time counts as a section's: those of work or, if it has none, the `nested` or outermost
/// rows of its threads.
std::vector<RowId> counted_rows(const Timeline& timeline, SectionId section, bool nested);

std::map<std::int64_t, std::vector<RowId>> rows_by_device(const Timeline& timeline,
                                                          std::span<const RowId> rows);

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
