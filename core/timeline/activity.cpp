#include "core/timeline/activity.h"

#include <queue>

#include <algorithm>
#include <limits>
#include <utility>

namespace graphstep {
namespace {

/// A file may claim any time.
void add_time(std::int64_t& total, std::int64_t time) {
    total += std::min(time, std::numeric_limits<std::int64_t>::max() - total);
}

}  // namespace

std::span<const Slice> slices_within(const SliceRow& row, Interval range) {
    std::span<const Slice> slices = row.slices().subspan(row.first_reaching(range.start_ns));
    const auto only_touches = [&](const Slice& slice) {
        return slice.time.duration_ns > 0 &&
               (slice.time.end_ns() == range.start_ns || slice.time.start_ns == range.end_ns());
    };
    slices = slices.subspan(!slices.empty() && only_touches(slices.front()) ? 1 : 0);
    slices = {slices.begin(), std::ranges::upper_bound(slices, range.end_ns(), {}, [](const Slice& slice) {
                  return slice.time.start_ns;
              })};
    return slices.first(slices.size() - (!slices.empty() && only_touches(slices.back()) ? 1 : 0));
}

void NameTotal::add(const NameTotal& more) {
    count += more.count;
    add_time(total_ns, more.total_ns);
    longest_ns = std::max(longest_ns, more.longest_ns);
}

Occupancy sweep_activity(const Timeline& timeline, std::span<const RowId> rows, Interval range,
                         const std::function<void(Interval)>& on_gap) {
    const auto later = [](std::span<const Slice> left, std::span<const Slice> right) {
        return left.front().time.start_ns > right.front().time.start_ns;
    };
    std::priority_queue<std::span<const Slice>, std::vector<std::span<const Slice>>, decltype(later)> next;
    for (const RowId row : rows) {
        if (const std::span<const Slice> slices = slices_within(timeline.rows[row].content, range);
            !slices.empty()) {
            next.push(slices);
        }
    }
    Occupancy activity;
    std::int64_t busy_until = range.start_ns;
    std::int64_t overlap_until = range.start_ns;
    const auto gap_until = [&](std::int64_t end) {
        if (on_gap && end > busy_until) {
            on_gap({busy_until, end - busy_until});
        }
    };
    while (!next.empty()) {
        const std::span<const Slice> slices = next.top();
        next.pop();
        if (slices.size() > 1) {
            next.push(slices.subspan(1));
        }
        const std::int64_t start = std::max(slices.front().time.start_ns, range.start_ns);
        const std::int64_t end = std::min(slices.front().time.end_ns(), range.end_ns());
        gap_until(start);
        const std::int64_t shared_end = std::min(end, busy_until);
        activity.overlap_ns += std::max<std::int64_t>(shared_end - std::max(start, overlap_until), 0);
        overlap_until = std::max(overlap_until, shared_end);
        activity.busy_ns += std::max<std::int64_t>(end - std::max(start, busy_until), 0);
        busy_until = std::max(busy_until, end);
    }
    gap_until(range.end_ns());
    return activity;
}

std::vector<NameTotal> totals_by_name(const Timeline& timeline, std::span<const RowId> rows, Interval range) {
    std::vector<NameTotal> totals(timeline.labels.size());
    for (const RowId row : rows) {
        for (const Slice& slice : slices_within(timeline.rows[row].content, range)) {
            const std::int64_t inside =
                std::min(slice.time.end_ns(), range.end_ns()) - std::max(slice.time.start_ns, range.start_ns);
            totals[slice.label].label = slice.label;
            totals[slice.label].add({0, 1, inside, inside});
        }
    }
    return merged_by_name(timeline, std::move(totals));
}

std::vector<NameTotal> merged_by_name(const Timeline& timeline, std::vector<NameTotal> totals) {
    const auto is_unused = [](const NameTotal& total) { return total.count == 0; };
    std::erase_if(totals, is_unused);
    // Labels of one name differ in their arguments. Sorting finds them with no table of a million names.
    const auto name_of_total = [&](const NameTotal& total) { return timeline.labels[total.label].name; };
    std::ranges::sort(totals, {}, name_of_total);
    for (std::size_t index = 1; index < totals.size(); ++index) {
        if (name_of_total(totals[index]) == name_of_total(totals[index - 1])) {
            totals[index].add(std::exchange(totals[index - 1], {}));
        }
    }
    std::erase_if(totals, is_unused);
    std::ranges::sort(totals, {},
                      [](const NameTotal& total) { return std::pair(-total.total_ns, total.label); });
    return totals;
}

std::vector<RowId> counted_rows(const Timeline& timeline, SectionId section, bool nested) {
    std::vector<RowId> rows = timeline.rows_in(section, Layer::work);
    if (rows.empty()) {
        rows = timeline.rows_in(section, Layer::nest);
        std::erase_if(rows, [&](RowId row) {
            const LaneKind kind = timeline.lane_of(row).kind;
            return (kind != LaneKind::host && kind != LaneKind::collectives) ||
                   (!nested && timeline.rows[row].depth > 0);
        });
    }
    return rows;
}

std::map<std::int64_t, std::vector<RowId>> rows_by_device(const Timeline& timeline,
                                                          std::span<const RowId> rows) {
    std::map<std::int64_t, std::vector<RowId>> by_device;
    for (const RowId row : rows) {
        by_device[timeline.lane_of(row).device].push_back(row);
    }
    return by_device;
}

TimelineCounts count_slices(const Timeline& timeline) {
    TimelineCounts counts;
    for (const Lane& lane : timeline.lanes) {
        bool has_work = false;
        timeline.for_each_slice(lane.rows, [&](SliceRef /*at*/, const Slice& slice) {
            const SliceKind kind = timeline.labels.kind(slice.label);
            counts.slices += kind < SliceKind::unfinished ? 1 : 0;
            counts.kernels += is_kernel(kind) ? 1 : 0;
            counts.memcpys += kind == SliceKind::copy ? 1 : 0;
            counts.memsets += kind == SliceKind::fill ? 1 : 0;
            counts.graph_launches += kind == SliceKind::graph_launch ? 1 : 0;
            add_time(counts.kernel_time_ns, is_kernel(kind) ? slice.time.duration_ns : 0);
            has_work = has_work || is_gpu_work(kind);
        });
        counts.streams += has_work ? 1 : 0;
    }
    return counts;
}

}  // namespace graphstep
