#include "core/timeline/arrangement.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "core/timeline/activity.h"

namespace graphstep {
namespace {

constexpr double quiet_stream_share = 0.05;
constexpr double quiet_thread_share = 0.002;
constexpr int deepest_automatic_row = 3;
constexpr std::size_t most_legible_modules = 50;
constexpr double least_printed_idle_share = 0.01;
constexpr std::size_t most_quiet_slices = 20'000;

/// Down to the first row of ops. Those inside them only repeat their shapes. A row of modules that are too
/// many to label ends it too.
int automatic_depth(const Timeline& timeline, const Lane& lane) {
    constexpr std::size_t sample = 1000;
    int depth = 1;
    for (; depth < deepest_automatic_row && depth <= std::ssize(lane.rows); ++depth) {
        std::int64_t lead_of_ops = 0;
        for (const Slice& slice : timeline.slices(lane.rows[depth - 1]) | std::views::take(sample)) {
            lead_of_ops += (timeline.labels.kind(slice.label) == SliceKind::op ? 1 : -1) *
                           (slice.time.duration_ns / 1000);
        }
        const std::span<const Slice> next =
            depth < std::ssize(lane.rows) ? timeline.slices(lane.rows[depth]) : std::span<const Slice>();
        if (lead_of_ops > 0 || (next.size() > most_legible_modules &&
                                timeline.labels.kind(next.front().label) == SliceKind::module)) {
            break;
        }
    }
    return depth;
}

/// Makes the bands of one section.
class SectionArranger {
public:
    SectionArranger(const Arrangement& arrangement, int file, SectionId section, Medium medium,
                    const FigureScope& figure)
        : timeline_(*arrangement.files[file]),
          choices_(arrangement.choices),
          medium_(medium),
          figure_depth_(figure.depth),
          heading_{file, section, no_id, fmt::format("{}/{}", file + 1, timeline_.sections[section].name)},
          heading_choice_(choice_for(heading_.key)),
          is_cropped_(medium == Medium::figure && figure.range),
          range_(is_cropped_ ? arrangement.part_within(heading_, *figure.range)
                             : Interval{0, timeline_.sections[section].duration_ns}) {}

    /// The heading, and then the lanes in their own order.
    std::vector<Band> bands() {
        std::set<std::int64_t> devices;
        for (const LaneId lane : timeline_.sections[heading_.section].lanes) {
            bands_.push_back(lane_band(lane));
            if (timeline_.lanes[lane].kind == LaneKind::stream) {
                devices.insert(timeline_.lanes[lane].device);
            }
        }
        if (choices_.pack && medium_ != Medium::data) {
            pack(LaneKind::host, 0, "quiet thread", medium_ == Medium::figure && !devices.empty());
            for (const std::int64_t device : devices) {
                pack(LaneKind::stream, device,
                     devices.size() > 1 ? fmt::format("quiet GPU {} stream", device) : "quiet stream", false);
            }
        }
        heading_.name =
            heading_choice_.name.empty() ? timeline_.heading_of(heading_.section) : heading_choice_.name;
        heading_.hidden = std::ranges::all_of(bands_, &Band::hidden);
        bands_.insert(bands_.begin(), heading_);
        return std::move(bands_);
    }

private:
    LaneChoice choice_for(const std::string& key) const {
        const auto found = choices_.lanes.find(key);
        return found == choices_.lanes.end() ? LaneChoice() : found->second;
    }

    std::span<const Slice> slices_of(RowId row) const {
        return is_cropped_ ? slices_within(timeline_.rows[row].content, range_) : timeline_.slices(row);
    }

    double busy_share(const std::vector<RowId>& rows) const {
        double busy = 0;
        for (const RowId row : rows) {
            busy +=
                static_cast<double>(is_cropped_ ? sweep_activity(timeline_, std::array{row}, range_).busy_ns
                                                : timeline_.rows[row].content.busy_ns());
        }
        return busy / std::max(static_cast<double>(range_.duration_ns), 1.0);
    }

    bool hidden_by_default(const Lane& lane) const {
        if (choices_.only_chosen && heading_choice_.hidden != false) {
            return true;
        }
        if (medium_ != Medium::figure) {
            return medium_ == Medium::screen && lane.kind == LaneKind::bookkeeping;
        }
        return lane.kind == LaneKind::idle
                   ? busy_share(lane.rows) < least_printed_idle_share
                   : lane.kind == LaneKind::python || lane.kind == LaneKind::syncs ||
                         lane.kind == LaneKind::bookkeeping ||
                         (lane.kind == LaneKind::counter &&
                          !timeline_.rows_in(heading_.section, Layer::work).empty()) ||
                         std::ranges::all_of(lane.rows, [&](RowId row) { return slices_of(row).empty(); });
    }

    Band lane_band(LaneId id) const {
        const Lane& lane = timeline_.lanes[id];
        const std::string key = key_of(timeline_, heading_.file, id);
        const LaneChoice choice = choice_for(key);
        const bool in_figure = medium_ == Medium::figure;
        Band band{heading_.file, heading_.section, id, key, choice.name.empty() ? lane.name : choice.name};
        if (in_figure && lane.kind == LaneKind::counter && choice.name.empty()) {
            band.name += ", up to " + counter_text(lane.values.extremes().highest);
        }
        band.pinned = choice.pinned;
        // Several ranks must fit on one screen.
        const bool is_tall =
            lane.kind == LaneKind::python || (lane.kind == LaneKind::host && timeline_.stacked);
        band.folded = medium_ != Medium::data && choice.folded.value_or(is_tall && !in_figure);
        const int printed_depth =
            in_figure && figure_depth_ == 0 ? automatic_depth(timeline_, lane) : figure_depth_;
        for (const RowId row_id : lane.rows) {
            const LaneRow& row = timeline_.rows[row_id];
            // Whatever overlaps on a stream is always drawn.
            const int depth = row.layer == Layer::nest || row.layer == Layer::calls ? row.depth : 0;
            const bool clutters =
                (row.layer == Layer::marks && lane.kind != LaneKind::counter) ||
                depth >= (row.layer == Layer::calls ? 1 : printed_depth) ||
                (lane.kind == LaneKind::stream && (row.layer == Layer::calls || row.layer == Layer::nest)) ||
                slices_of(row_id).empty();
            band.can_fold = band.can_fold || depth > 0;
            if ((!band.folded || depth == 0) && (!in_figure || !clutters)) {
                band.lines.push_back({row_id});
            }
        }
        band.hidden = heading_choice_.hidden == true ||
                      choice.hidden.value_or(band.lines.empty() || hidden_by_default(lane)) ||
                      (lane.kind == LaneKind::idle && !choices_.idle);
        if (band.lines.empty()) {
            band.lines.push_back({lane.rows.front()});
        }
        return band;
    }

    /// What a pack keeps of a lane.
    std::vector<RowId> packed_rows(const Band& band) const {
        std::vector<RowId> rows;
        std::ranges::transform(band.lines, std::back_inserter(rows),
                               [](const std::vector<RowId>& line) { return line.front(); });
        return timeline_.lanes[band.lane].kind == LaneKind::stream ? timeline_.work_rows_of(band.lane) : rows;
    }

    /// Each row goes on the first line where it covers nothing.
    std::vector<std::vector<RowId>> shared_lines(const std::vector<RowId>& rows) const {
        std::vector<std::vector<RowId>> lines;
        // By line, the ends and starts of its slices.
        std::vector<std::set<std::pair<std::int64_t, std::int64_t>>> taken;
        for (const RowId row : rows) {
            const auto has_room = [&](const auto& line) {
                return std::ranges::none_of(slices_of(row), [&](const Slice& slice) {
                    const auto next =
                        line.lower_bound({slice.time.start_ns + 1, std::numeric_limits<std::int64_t>::min()});
                    return next != line.end() && next->second < slice.time.end_ns();
                });
            };
            const std::size_t line = std::ranges::find_if(taken, has_room) - taken.begin();
            taken.resize(std::max(taken.size(), line + 1));
            lines.resize(taken.size());
            lines[line].push_back(row);
            for (const Slice& slice : slices_of(row)) {
                taken[line].emplace(slice.time.end_ns(), slice.time.start_ns);
            }
        }
        return lines;
    }

    /// The busiest lane stays as it is, and so does one about which anything was chosen.
    void pack(LaneKind kind, std::int64_t device, const std::string& noun, bool hides) {
        std::map<LaneId, double> shares;
        for (const Band& band : bands_) {
            if (const Lane& lane = timeline_.lanes[band.lane];
                !band.hidden && lane.kind == kind && lane.device == device) {
                const std::vector<RowId> rows = packed_rows(band);
                const bool has_many = std::ranges::any_of(
                    rows, [&](RowId row) { return slices_of(row).size() > most_quiet_slices; });
                shares[band.lane] = has_many ? 1 : busy_share(rows);
            }
        }
        const double busiest = shares.empty() ? 0 : std::ranges::max(shares | std::views::values);
        const double limit =
            std::min(busiest, kind == LaneKind::stream ? quiet_stream_share : quiet_thread_share);
        const auto quiet = [&](const Band& band) {
            return shares.contains(band.lane) && shares.at(band.lane) < limit &&
                   choice_for(band.key) == LaneChoice();
        };
        const auto count = std::ranges::count_if(bands_, quiet);
        if (count < 2) {
            return;
        }
        const std::string key = heading_.key + "/" + noun + "s";
        const LaneChoice choice = choice_for(key);
        Band packed{heading_.file, heading_.section, std::ranges::find_if(bands_, quiet)->lane, key,
                    choice.name.empty() ? count_text(count, noun) : choice.name};
        std::vector<RowId> rows;
        for (const Band& band : bands_ | std::views::filter(quiet)) {
            std::ranges::copy(packed_rows(band), std::back_inserter(rows));
        }
        packed.lines = shared_lines(rows);
        packed.pinned = choice.pinned;
        packed.hidden = choice.hidden.value_or(hides) || packed.lines.empty();
        std::erase_if(bands_, quiet);
        const auto last_of_its_kind = std::ranges::find_if(
            bands_ | std::views::reverse, [&](const Band& band) { return shares.contains(band.lane); });
        bands_.insert(last_of_its_kind.base(), std::move(packed));
    }

    const Timeline& timeline_;
    const TimelineChoices& choices_;
    Medium medium_;
    int figure_depth_;
    Band heading_;
    LaneChoice heading_choice_;
    bool is_cropped_;
    /// In the section's own time.
    Interval range_;
    std::vector<Band> bands_;
};

}  // namespace

Arrangement::Arrangement(std::vector<TimelinePtr> shown, TimelineChoices chosen, Medium medium,
                         FigureScope figure)
    : files(std::move(shown)), choices(std::move(chosen)) {
    std::map<std::string_view, std::size_t> places;
    for (const std::string& key : choices.order) {
        places.try_emplace(key, places.size());
    }
    for (int file = 0; file < std::ssize(files); ++file) {
        for (SectionId section = 0; section < std::ssize(files[file]->sections); ++section) {
            std::vector<Band> made = SectionArranger(*this, file, section, medium, figure).bands();
            std::ranges::stable_sort(std::span(made).subspan(1), {}, [&](const Band& band) {
                return places.contains(band.key) ? places.at(band.key) : places.size();
            });
            std::ranges::move(made, std::back_inserter(bands));
        }
    }
}

Interval Arrangement::extent() const {
    std::int64_t start = 0;
    std::int64_t end = 1;
    for (const Band& band : bands) {
        if (band.is_heading() && !band.hidden) {
            start = std::min(start, -zero_of(band.file));
            end = std::max(end, timeline_of(band).sections[band.section].duration_ns - zero_of(band.file));
        }
    }
    return {start, end - start};
}

Interval Arrangement::part_within(const Band& band, Interval shown) const {
    const std::int64_t duration = timeline_of(band).sections[band.section].duration_ns;
    const std::int64_t start = std::clamp<std::int64_t>(shown.start_ns + zero_of(band.file), 0, duration);
    return {start, std::clamp(shown.end_ns() + zero_of(band.file), start, duration) - start};
}

std::vector<bool> Arrangement::shown_rows(int file) const {
    std::vector<bool> shown(files[file]->rows.size());
    for (const Band& band : bands) {
        for (const std::vector<RowId>& line : band.lines) {
            for (const RowId row : line) {
                if (band.file == file && !band.hidden) {
                    shown[row] = true;
                }
            }
        }
    }
    return shown;
}

std::vector<RowId> Arrangement::shown_among(int file, std::vector<RowId> rows) const {
    const std::vector<bool> shown = shown_rows(file);
    std::erase_if(rows, [&](RowId row) { return !shown[row]; });
    return rows;
}

std::string key_of(const Timeline& timeline, int file, LaneId lane) {
    return fmt::format("{}/{}/{}", file + 1, timeline.sections[timeline.lanes[lane].section].name,
                       timeline.lanes[lane].name);
}

void set_shown(const Arrangement& arrangement, const Band& band, bool shown, TimelineChoices& choices) {
    const bool resets_lanes = band.is_heading() && choices.lanes[band.key].hidden != true;
    for (const Band& other : arrangement.bands) {
        const auto chosen = choices.lanes.find(other.key);
        if (shown && other.file == band.file && other.section == band.section &&
            (other.is_heading() || resets_lanes) && chosen != choices.lanes.end() &&
            chosen->second.hidden == true) {
            chosen->second.hidden.reset();
        }
    }
    choices.lanes[band.key].hidden = !shown;
    const bool is_idle =
        !band.is_heading() && arrangement.timeline_of(band).lanes[band.lane].kind == LaneKind::idle;
    choices.idle = choices.idle || (shown && is_idle);
}

void move_lane(const Arrangement& arrangement, const std::string& key, const std::string& onto,
               TimelineChoices& choices) {
    const auto moved = std::ranges::find(arrangement.bands, key, &Band::key);
    const auto target = std::ranges::find(arrangement.bands, onto, &Band::key);
    if (moved == arrangement.bands.end() || target == arrangement.bands.end() || moved->is_heading() ||
        target->is_heading() || moved->file != target->file || moved->section != target->section) {
        return;
    }
    choices.order.clear();
    std::ranges::transform(arrangement.bands, std::back_inserter(choices.order), &Band::key);
    choices.order.erase(choices.order.begin() + (moved - arrangement.bands.begin()));
    choices.order.insert(choices.order.begin() + (target - arrangement.bands.begin()), key);
}

}  // namespace graphstep
