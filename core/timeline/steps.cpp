#include "core/timeline/steps.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "core/base/text.h"

namespace graphstep {
namespace {

using LaunchedSlice = TraceSteps::LaunchedSlice;
using Step = TraceSteps::Step;
/// By name, without its numbers.
using StepRanges = std::map<std::string, std::vector<Interval>>;

constexpr std::string_view profiler_step = "ProfilerStep";
/// With fewer, what repeats is as likely a layer, or chance.
constexpr std::size_t fewest_periods = 3;
constexpr std::size_t fewest_names_in_a_period = 4;

std::vector<RowId> host_rows(const Timeline& timeline, SectionId section, Layer layer) {
    std::vector<RowId> rows = timeline.rows_in(section, layer);
    std::erase_if(rows, [&](RowId row) { return timeline.lane_of(row).kind != LaneKind::host; });
    return rows;
}

/// The name without its numbers if it has a word such as "step", and else nothing.
std::string step_name(const Label& label) {
    if (label.kind != SliceKind::annotation && label.kind != SliceKind::async) {
        return {};
    }
    std::string name(label.name.substr(0, 100));
    std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    name.erase(name.find_last_not_of("# _:=") + 1);
    std::string words = lowercase(name);
    std::ranges::replace_if(words, [](unsigned char letter) { return std::isalpha(letter) == 0; }, ' ');
    const bool names_a_step = std::ranges::any_of(split(words, " "), [](std::string_view word) {
        return word.ends_with("step") || word == "iter" || word == "iteration" || word == "batch";
    });
    return names_a_step && words.find("norm") == std::string::npos ? name : "";
}

/// Of ranges with one name that overlap, the first and outermost counts.
StepRanges step_ranges(const Timeline& timeline, SectionId section) {
    StepRanges ranges;
    std::unordered_map<LabelId, std::string> names;
    timeline.for_each_slice(host_rows(timeline, section, Layer::nest),
                            [&](SliceRef /*at*/, const Slice& slice) {
                                if (const SliceKind kind = timeline.labels.kind(slice.label);
                                    kind == SliceKind::annotation || kind == SliceKind::async) {
                                    const auto [name, is_new] = names.try_emplace(slice.label);
                                    if (is_new) {
                                        name->second = step_name(timeline.labels[slice.label]);
                                    }
                                    if (!name->second.empty()) {
                                        ranges[name->second].push_back(slice.time);
                                    }
                                }
                            });
    for (auto& [name, times] : ranges) {
        std::ranges::sort(times, {},
                          [](Interval time) { return std::pair(time.start_ns, -time.duration_ns); });
        std::vector<Interval> apart;
        for (const Interval time : times) {
            if (apart.empty() || time.start_ns >= apart.back().end_ns()) {
                apart.push_back(time);
            }
        }
        times = std::move(apart);
    }
    return ranges;
}

/// Up to the end of each range, from that of the last or from the start of the trace.
std::vector<Interval> between_ends(const std::vector<Interval>& ranges) {
    std::vector<Interval> between;
    for (std::int64_t start = 0; const Interval range : ranges) {
        between.push_back({start, range.end_ns() - start});
        start = range.end_ns();
    }
    return between;
}

class StepFinder {
public:
    StepFinder(const Timeline& timeline, SectionId section, std::span<const RowId> rows)
        : timeline_(timeline), section_(section) {
        std::unordered_map<std::uint32_t, std::int64_t> launch_times;
        timeline.for_each_slice(host_rows(timeline, section, Layer::calls),
                                [&](SliceRef /*at*/, const Slice& call) {
                                    if (call.tag != 0) {
                                        launch_times.try_emplace(call.tag, call.time.start_ns);
                                    }
                                    if (timeline.labels.kind(call.label) == SliceKind::graph_launch) {
                                        graph_launches_.push_back(&call);
                                    }
                                });
        const std::uint32_t first_call =
            launch_times.empty() ? 0 : std::ranges::min(launch_times | std::views::keys);
        timeline.for_each_slice(rows, [&](SliceRef /*at*/, const Slice& slice) {
            const auto launch = launch_times.find(slice.tag);
            // Correlation ids count up, so a lower one was launched before the trace began.
            const std::int64_t ns = launch != launch_times.end()               ? launch->second
                                    : slice.tag != 0 && slice.tag < first_call ? -1
                                                                               : slice.time.start_ns;
            if (timeline.labels.kind(slice.label) != SliceKind::annotation ||
                !timeline.labels[slice.label].name.starts_with(profiler_step)) {
                found_.slices.push_back({ns, &slice});
            }
        });
        std::ranges::stable_sort(found_.slices, {}, [](const LaunchedSlice& one) {
            return std::pair(one.ns, one.slice->time.start_ns);
        });
    }

    TraceSteps find() && {
        found_.whole = {first_from(0), found_.slices.size()};
        const StepRanges ranges = step_ranges(timeline_, section_);
        if (const auto marked = ranges.find(std::string(profiler_step)); marked != ranges.end()) {
            found_.steps = steps_in(marked->second);
            found_.found_by = profiler_step;
        }
        for (const bool by_ends : {false, true}) {
            for (const auto& [name, times] : found_.steps.empty() ? ranges : StepRanges()) {
                offer(steps_in(by_ends ? between_ends(times) : times),
                      fmt::format("the {}ranges named {}", by_ends ? "ends of the " : "", name));
            }
        }
        if (found_.steps.empty()) {
            offer(steps_by_graph_launches(), "its graph launches");
        }
        if (found_.steps.empty()) {
            offer(steps_by_period(), "the order in which its kernels repeat");
            found_.whole.end = found_.steps.empty() ? 0 : found_.steps.back().end;
        }
        drop_cut_steps();
        // A host that runs ahead of the GPU leaves a step long before its work is done.
        for (Step& step : found_.steps) {
            const std::span<const LaunchedSlice> own =
                std::span(found_.slices).subspan(step.first, step.end - step.first);
            const auto start_of = [](const LaunchedSlice& one) { return one.slice->time.start_ns; };
            const auto end_of = [](const LaunchedSlice& one) { return one.slice->time.end_ns(); };
            step.duration_ns = std::max(step.duration_ns, end_of(std::ranges::max(own, {}, end_of)) -
                                                              start_of(std::ranges::min(own, {}, start_of)));
        }
        return std::move(found_);
    }

private:
    static std::size_t slices_in(const std::vector<Step>& steps) {
        std::size_t count = 0;
        std::ranges::for_each(steps, [&](const Step& step) { count += step.end - step.first; });
        return count;
    }

    /// Steps hold most of the work. Of several kinds, those that hold the most win, and then the longest.
    void offer(std::vector<Step> steps, std::string found_by) {
        const auto merit = [](const std::vector<Step>& some) {
            return std::pair(slices_in(some), -std::ssize(some));
        };
        if (2 * slices_in(steps) >= found_.slices.size() && !steps.empty() &&
            merit(steps) > merit(found_.steps)) {
            found_.steps = std::move(steps);
            found_.found_by = std::move(found_by);
        }
    }

    std::size_t first_from(std::int64_t ns) const {
        return std::ranges::lower_bound(found_.slices, ns, {}, &LaunchedSlice::ns) - found_.slices.begin();
    }

    std::vector<Step> steps_in(const std::vector<Interval>& ranges) const {
        std::vector<Step> steps;
        for (const Interval range : ranges) {
            if (const Step step{first_from(range.start_ns), first_from(range.end_ns()), range.duration_ns};
                step.end > step.first) {
                steps.push_back(step);
            }
        }
        return steps;
    }

    /// Only if they are all of one size. Several graphs may be the parts of one step.
    std::vector<Step> steps_by_graph_launches() const {
        std::map<std::uint32_t, std::int64_t> nodes;
        std::ranges::for_each(found_.slices, [&](const LaunchedSlice& one) { ++nodes[one.slice->tag]; });
        std::set<std::int64_t> sizes;
        std::vector<Interval> launches;
        for (const Slice* launch : graph_launches_) {
            if (const auto count = nodes.find(launch->tag); count != nodes.end()) {
                sizes.insert(count->second);
                launches.push_back({launch->time.start_ns, 1});
            }
        }
        std::ranges::sort(launches, {}, &Interval::start_ns);
        return sizes.size() == 1 ? steps_in(between_ends(launches)) : std::vector<Step>();
    }

    /// The shortest period of the whole sequence of names, from its longest border.
    std::vector<Step> steps_by_period() const {
        const std::vector<LaunchedSlice>& all = found_.slices;
        const auto name_at = [&](std::size_t index) {
            return timeline_.labels[all[index].slice->label].name;
        };
        std::vector<std::size_t> borders(all.size());
        for (std::size_t index = 1, border = 0; index < all.size(); ++index) {
            while (border > 0 && name_at(index) != name_at(border)) {
                border = borders[border - 1];
            }
            borders[index] = border += name_at(index) == name_at(border) ? 1 : 0;
        }
        const std::size_t period = all.empty() ? 1 : all.size() - borders.back();
        std::set<std::string_view> names;
        for (std::size_t index = 0; all.size() >= fewest_periods * period && index < period; ++index) {
            names.insert(name_at(index));
        }
        std::vector<Step> steps;
        for (std::size_t first = 0; names.size() >= fewest_names_in_a_period && first + period <= all.size();
             first += period) {
            const std::size_t from = first + period < all.size() ? first : first - 1;
            steps.push_back({first, first + period, all[from + period].ns - all[from].ns});
        }
        return steps;
    }

    /// A trace may begin or end within a step, which then has less than any whole one.
    void drop_cut_steps() {
        std::vector<Step>& steps = found_.steps;
        if (steps.size() < 3) {
            return;
        }
        const auto size_of = [](const Step& step) { return step.end - step.first; };
        const std::size_t least =
            size_of(std::ranges::min(std::span(steps).subspan(1, steps.size() - 2), {}, size_of));
        if (size_of(steps.back()) < least) {
            found_.whole.end = steps.back().first;
            steps.pop_back();
        }
        if (size_of(steps.front()) < least) {
            found_.whole.first = steps.front().end;
            steps.erase(steps.begin());
        }
    }

    const Timeline& timeline_;
    SectionId section_;
    std::vector<const Slice*> graph_launches_;
    TraceSteps found_;
};

}  // namespace

TraceSteps find_steps(const Timeline& timeline, SectionId section, std::span<const RowId> rows) {
    return StepFinder(timeline, section, rows).find();
}

}  // namespace graphstep
