#include "core/timeline/kernel_diff.h"

#include <algorithm>
#include <unordered_map>

namespace graphstep {
namespace {

bool has_gpu_work(const Timeline& timeline) {
    return count_slices(timeline).streams > 0;
}

std::vector<NameTotal> compared_totals(const Arrangement& both, int file, std::optional<Interval> range,
                                       bool of_gpu_work) {
    const Timeline& timeline = *both.files[file];
    std::vector<RowId> rows;
    for (SectionId section = 0; section < std::ssize(timeline.sections); ++section) {
        std::ranges::copy(
            of_gpu_work ? timeline.rows_in(section, Layer::work) : counted_rows(timeline, section, true),
            std::back_inserter(rows));
    }
    return totals_by_name(timeline, both.shown_among(file, rows),
                          range ? Interval{range->start_ns + both.zero_of(file), range->duration_ns}
                                : Interval{0, timeline.duration_ns});
}

}  // namespace

KernelDiff::KernelDiff(const Arrangement& both, std::optional<Interval> range, std::array<int, 2> files)
    : left(*both.files.at(files[0])),
      right(*both.files.at(files[1])),
      of_gpu_work(has_gpu_work(left) || has_gpu_work(right)) {
    std::unordered_map<std::string_view, std::size_t> by_name;
    for (const bool is_left : {true, false}) {
        const int file = is_left ? files[0] : files[1];
        for (const NameTotal& total : compared_totals(both, file, range, of_gpu_work)) {
            const Label label = both.files[file]->labels[total.label];
            const std::size_t place = by_name.try_emplace(label.name, changes.size()).first->second;
            KernelChange& change =
                place == changes.size() ? changes.emplace_back(KernelChange{label}) : changes[place];
            (is_left ? change.left : change.right) = total;
            (is_left ? left_all : right_all).add(total);
        }
    }
    std::ranges::stable_sort(changes, std::greater(),
                             [](const KernelChange& change) { return std::abs(change.change_ns()); });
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
