#include "core/timeline/kernel_diff.h"

#include <algorithm>
#include <unordered_map>

#include "core/timeline/steps.h"

namespace graphstep {
namespace {

bool has_gpu_work(const Timeline& timeline) {
    return count_slices(timeline).streams > 0;
}

std::vector<RowId> compared_rows(const Arrangement& both, int file, SectionId section, bool of_gpu_work) {
    const Timeline& timeline = *both.files[file];
    return both.shown_among(
        file, of_gpu_work ? timeline.rows_in(section, Layer::work) : counted_rows(timeline, section, true));
}

std::vector<NameTotal> totals_in_range(const Arrangement& both, int file, std::optional<Interval> range,
                                       bool of_gpu_work) {
    const Timeline& timeline = *both.files[file];
    std::vector<RowId> rows;
    for (SectionId section = 0; section < std::ssize(timeline.sections); ++section) {
        std::ranges::copy(compared_rows(both, file, section, of_gpu_work), std::back_inserter(rows));
    }
    return totals_by_name(timeline, rows,
                          range ? Interval{range->start_ns + both.zero_of(file), range->duration_ns}
                                : Interval{0, timeline.duration_ns});
}

/// One entry for each section that has anything to compare, which is a process.
std::vector<TraceSteps> steps_of(const Arrangement& both, int file, bool of_gpu_work, StepSummary& summary) {
    const Timeline& timeline = *both.files[file];
    std::vector<TraceSteps> all;
    for (SectionId section = 0; section < std::ssize(timeline.sections); ++section) {
        if (const std::vector<RowId> rows = compared_rows(both, file, section, of_gpu_work); !rows.empty()) {
            const TraceSteps& found = all.emplace_back(find_steps(timeline, section, rows));
            if (all.size() == 1 || std::ssize(found.steps) < summary.count) {
                summary = {found.found_by, std::ssize(found.steps)};
            }
        }
    }
    return all;
}

/// The first steps of a trace are the likeliest to be still warming up. What lies outside the steps can be
/// compared only `with_the_rest`, when both traces have as many.
std::vector<NameTotal> totals_of_last_steps(const Timeline& timeline, const std::vector<TraceSteps>& sections,
                                            std::int64_t count, bool with_the_rest, StepSummary& summary) {
    std::vector<NameTotal> by_label(timeline.labels.size());
    for (const TraceSteps& found : sections) {
        const std::span<const TraceSteps::Step> last = std::span(found.steps).last(count);
        for (std::size_t index = 0; index < found.slices.size(); ++index) {
            const Slice& slice = *found.slices[index].slice;
            const auto step = std::ranges::upper_bound(last, index, {}, &TraceSteps::Step::end);
            by_label[slice.label].label = slice.label;
            const bool is_compared = with_the_rest && std::ssize(found.steps) == count
                                         ? found.whole.first <= index && index < found.whole.end
                                         : step != last.end() && step->first <= index;
            (is_compared ? by_label[slice.label] : summary.left_out)
                .add({0, 1, slice.time.duration_ns, slice.time.duration_ns});
        }
        for (const TraceSteps::Step& step : last) {
            summary.duration_ns +=
                static_cast<double>(step.duration_ns) / static_cast<double>(count * std::ssize(sections));
        }
    }
    return merged_by_name(timeline, std::move(by_label));
}

}  // namespace

KernelDiff::KernelDiff(const Arrangement& both, std::optional<Interval> range, std::array<int, 2> files,
                       bool by_steps)
    : left(*both.files.at(files[0])),
      right(*both.files.at(files[1])),
      of_gpu_work(has_gpu_work(left) || has_gpu_work(right)) {
    std::array<std::vector<TraceSteps>, 2> found;
    // A capture's timeline is of one call.
    if (by_steps && !range && left.origins.empty() && right.origins.empty()) {
        found = {steps_of(both, files[0], of_gpu_work, steps[0]),
                 steps_of(both, files[1], of_gpu_work, steps[1])};
        compared_steps = std::min(steps[0].count, steps[1].count);
    }
    std::unordered_map<std::string_view, std::size_t> by_name;
    for (const int side : {0, 1}) {
        const bool is_left = side == 0;
        const int file = files.at(side);
        for (const NameTotal& total :
             compared_steps > 0 ? totals_of_last_steps(*both.files[file], found.at(side), compared_steps,
                                                       steps[0].count == steps[1].count, steps.at(side))
                                : totals_in_range(both, file, range, of_gpu_work)) {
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
