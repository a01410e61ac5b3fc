#include "core/timeline/activity.h"

#include <queue>

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace graphstep {
namespace {

/// A file may claim any time.
void add_time(std::int64_t& total, std::int64_t time) {
    total += std::min(time, std::numeric_limits<std::int64_t>::max() - total);
}

/// Those that lie in the range, or partly so.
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

}  // namespace

void NameTotal::add(std::int64_t slices, std::int64_t ns) {
    count += slices;
    add_time(total_ns, ns);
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
    std::vector<NameTotal> totals;
    std::unordered_map<LabelId, std::size_t> by_label;
    std::unordered_map<std::string_view, std::size_t> by_name;
    for (const RowId row : rows) {
        for (const Slice& slice : slices_within(timeline.rows[row].content, range)) {
            const auto [entry, is_new] = by_label.try_emplace(slice.label);
            if (is_new) {
                const Label label = timeline.labels[slice.label];
                entry->second = by_name.try_emplace(label.name, totals.size()).first->second;
                if (entry->second == totals.size()) {
                    totals.push_back({std::string(label.title), std::string(label.name), label.kind});
                }
            }
            NameTotal& total = totals[entry->second];
            const std::int64_t inside =
                std::min(slice.time.end_ns(), range.end_ns()) - std::max(slice.time.start_ns, range.start_ns);
            total.add(1, inside);
            total.longest_ns = std::max(total.longest_ns, inside);
        }
    }
    std::ranges::stable_sort(totals, std::greater(), &NameTotal::total_ns);
    return totals;
}

std::vector<RowId> counted_rows(const Timeline& timeline, SectionId section, bool nested) {
    std::vector<RowId> rows = timeline.rows_in(section, Layer::work);
    if (rows.empty()) {
        rows = timeline.rows_in(section, Layer::nest);
        std::erase_if(rows, [&](RowId row) {
            return timeline.lane_of(row).kind != LaneKind::host || (!nested && timeline.rows[row].depth > 0);
        });
    }
    return rows;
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
