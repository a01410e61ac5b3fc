#include "core/timeline/kernel_diff.h"

#include <algorithm>
#include <unordered_map>

namespace graphstep {
namespace {

bool has_gpu_work(const Timeline& timeline) {
    return count_slices(timeline).streams > 0;
}

std::vector<NameTotal> compared_totals(const Timeline& timeline, bool of_gpu_work) {
    std::vector<RowId> rows;
    for (SectionId section = 0; section < std::ssize(timeline.sections); ++section) {
        std::ranges::copy(
            of_gpu_work ? timeline.rows_in(section, Layer::work) : counted_rows(timeline, section, true),
            std::back_inserter(rows));
    }
    return totals_by_name(timeline, rows, {0, timeline.duration_ns});
}

}  // namespace

KernelDiff::KernelDiff(const Timeline& left_side, const Timeline& right_side)
    : left(left_side), right(right_side), of_gpu_work(has_gpu_work(left) || has_gpu_work(right)) {
    std::unordered_map<std::string, std::size_t> by_name;
    for (NameTotal& total : compared_totals(left, of_gpu_work)) {
        by_name[total.name] = changes.size();
        changes.push_back({std::move(total)});
    }
    for (NameTotal& total : compared_totals(right, of_gpu_work)) {
        const auto known = by_name.find(total.name);
        (known == by_name.end() ? changes.emplace_back() : changes[known->second]).right = std::move(total);
    }
    std::ranges::stable_sort(changes, std::greater(),
                             [](const KernelChange& change) { return std::abs(change.change_ns()); });
    for (const KernelChange& change : changes) {
        left_all.add(change.left.count, change.left.total_ns);
        right_all.add(change.right.count, change.right.total_ns);
    }
    least_ns = static_cast<double>(std::max(left_all.total_ns, right_all.total_ns)) / 100;
}

bool KernelDiff::time_differs(const KernelChange& change) const {
    return static_cast<double>(std::abs(change.change_ns())) >
           std::max(least_ns,
                    least_share * static_cast<double>(std::max(change.left.total_ns, change.right.total_ns)));
}

std::int64_t KernelDiff::changed_counts() const {
    return std::ranges::count_if(
        changes, [](const KernelChange& change) { return change.left.count != change.right.count; });
}

std::int64_t KernelDiff::changed_times() const {
    return std::ranges::count_if(changes,
                                 [this](const KernelChange& change) { return time_differs(change); });
}

}  // namespace graphstep
