#include "core/timeline/arrangement.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr double quiet_stream_share = 0.05;
constexpr double quiet_thread_share = 0.002;
constexpr int deepest_automatic_row = 3;
constexpr std::size_t most_legible_modules = 50;
constexpr double least_printed_idle_share = 0.01;
constexpr std::size_t most_quiet_slices = 20'000;

bool hidden_by_default(const Timeline& timeline, const Lane& lane, Medium medium) {
    if (medium != Medium::figure) {
        return medium == Medium::screen && lane.kind == LaneKind::bookkeeping;
    }
    if (lane.kind == LaneKind::idle) {
        return static_cast<double>(timeline.rows[lane.rows.front()].content.busy_ns()) <
               least_printed_idle_share * static_cast<double>(timeline.sections[lane.section].duration_ns);
    }
    return lane.kind != LaneKind::host && lane.kind != LaneKind::stream;
}

LaneChoice choice_for(const TimelineChoices& choices, const std::string& key) {
    const auto found = choices.lanes.find(key);
    return found == choices.lanes.end() ? LaneChoice() : found->second;
}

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

Band lane_band(const Timeline& timeline, const TimelineChoices& choices, const Band& heading, LaneId id,
               Medium medium, int figure_depth) {
    const Lane& lane = timeline.lanes[id];
    const std::string key = heading.key + "/" + lane.name;
    const LaneChoice choice = choice_for(choices, key);
    Band band{heading.file, heading.section, id, key, choice.name.empty() ? lane.name : choice.name};
    band.pinned = choice.pinned;
    band.folded = medium != Medium::data &&
                  choice.folded.value_or(lane.kind == LaneKind::python && medium == Medium::screen);
    figure_depth =
        medium == Medium::figure && figure_depth == 0 ? automatic_depth(timeline, lane) : figure_depth;
    for (const RowId row_id : lane.rows) {
        const LaneRow& row = timeline.rows[row_id];
        // Whatever overlaps on a stream is always drawn.
        const int depth = row.layer == Layer::nest || row.layer == Layer::calls ? row.depth : 0;
        const bool on_stream = lane.kind == LaneKind::stream;
        const bool clutters = row.layer == Layer::marks ||
                              depth >= (row.layer == Layer::calls ? 1 : figure_depth) ||
                              (on_stream && (row.layer == Layer::calls || row.layer == Layer::nest));
        band.can_fold = band.can_fold || depth > 0;
        if (!(band.folded && depth > 0) && !(medium == Medium::figure && clutters)) {
            band.lines.push_back({row_id});
        }
    }
    band.hidden = heading.hidden || band.lines.empty() ||
                  choice.hidden.value_or(hidden_by_default(timeline, lane, medium)) ||
                  (lane.kind == LaneKind::idle && !choices.idle);
    return band;
}

/// What a pack keeps of a lane.
std::vector<RowId> packed_rows(const Timeline& timeline, const Band& band) {
    std::vector<RowId> rows;
    std::ranges::transform(band.lines, std::back_inserter(rows),
                           [](const std::vector<RowId>& line) { return line.front(); });
    return timeline.lanes[band.lane].kind == LaneKind::stream ? timeline.work_rows_of(band.lane) : rows;
}

/// Its part of its section's time, or 1 if it has too many slices to pack.
double busy_share(const Timeline& timeline, const Band& band) {
    double busy = 0;
    std::size_t slices = 0;
    for (const RowId row : packed_rows(timeline, band)) {
        busy += static_cast<double>(timeline.rows[row].content.busy_ns());
        slices += timeline.slices(row).size();
    }
    return slices > most_quiet_slices
               ? 1
               : busy / std::max(static_cast<double>(timeline.sections[band.section].duration_ns), 1.0);
}

/// Each row goes on the first line where it covers nothing.
std::vector<std::vector<RowId>> shared_lines(const Timeline& timeline, const std::vector<RowId>& rows) {
    std::vector<std::vector<RowId>> lines;
    // By line, the ends and starts of its slices.
    std::vector<std::set<std::pair<std::int64_t, std::int64_t>>> taken;
    for (const RowId row : rows) {
        const auto has_room = [&](const auto& line) {
            return std::ranges::none_of(timeline.slices(row), [&](const Slice& slice) {
                const auto next =
                    line.lower_bound({slice.time.start_ns + 1, std::numeric_limits<std::int64_t>::min()});
                return next != line.end() && next->second < slice.time.end_ns();
            });
        };
        const std::size_t line = std::ranges::find_if(taken, has_room) - taken.begin();
        taken.resize(std::max(taken.size(), line + 1));
        lines.resize(taken.size());
        lines[line].push_back(row);
        for (const Slice& slice : timeline.slices(row)) {
            taken[line].emplace(slice.time.end_ns(), slice.time.start_ns);
        }
    }
    return lines;
}

/// The busiest lane stays as it is, and so does one about which anything was chosen.
void pack_quiet_lanes(const Timeline& timeline, const TimelineChoices& choices, const Band& heading,
                      LaneKind kind, bool hides, std::vector<Band>& bands) {
    const auto is_candidate = [&](const Band& band) {
        return !band.hidden && timeline.lanes[band.lane].kind == kind;
    };
    double busiest = 0;
    for (const Band& band : bands | std::views::filter(is_candidate)) {
        busiest = std::max(busiest, busy_share(timeline, band));
    }
    const double limit =
        std::min(busiest, kind == LaneKind::stream ? quiet_stream_share : quiet_thread_share);
    const auto quiet = [&](const Band& band) {
        return is_candidate(band) && choice_for(choices, band.key) == LaneChoice() &&
               busy_share(timeline, band) < limit;
    };
    const auto count = std::ranges::count_if(bands, quiet);
    if (count < 2) {
        return;
    }
    const std::string noun = kind == LaneKind::stream ? "quiet stream" : "quiet thread";
    const std::string key = heading.key + "/" + noun + "s";
    const LaneChoice choice = choice_for(choices, key);
    Band pack{heading.file, heading.section, std::ranges::find_if(bands, quiet)->lane, key,
              choice.name.empty() ? count_text(count, noun) : choice.name};
    std::vector<RowId> rows;
    for (const Band& band : bands) {
        if (quiet(band)) {
            std::ranges::copy(packed_rows(timeline, band), std::back_inserter(rows));
        }
    }
    pack.lines = shared_lines(timeline, rows);
    pack.pinned = choice.pinned;
    pack.hidden = choice.hidden.value_or(hides) || pack.lines.empty();
    std::erase_if(bands, quiet);
    const auto of_later_kind = [&](const Band& band) {
        return timeline.lanes[band.lane].kind > (kind == LaneKind::host ? LaneKind::python : kind);
    };
    bands.insert(std::ranges::find_if(bands, of_later_kind), std::move(pack));
}

}  // namespace

Arrangement::Arrangement(std::vector<TimelinePtr> shown, TimelineChoices chosen, Medium medium,
                         int figure_depth)
    : files(std::move(shown)), choices(std::move(chosen)) {
    std::map<std::string_view, std::size_t> places;
    for (const std::string& key : choices.order) {
        places.try_emplace(key, places.size());
    }
    for (int file = 0; file < std::ssize(files); ++file) {
        const Timeline& timeline = *files[file];
        for (SectionId section = 0; section < std::ssize(timeline.sections); ++section) {
            Band heading{file, section, no_id,
                         fmt::format("{}/{}", file + 1, timeline.sections[section].name)};
            const LaneChoice choice = choice_for(choices, heading.key);
            heading.name = choice.name.empty() ? timeline.heading_of(section) : choice.name;
            heading.hidden = choice.hidden.value_or(false);
            std::vector<Band> lanes;
            for (const LaneId lane : timeline.sections[section].lanes) {
                lanes.push_back(lane_band(timeline, choices, heading, lane, medium, figure_depth));
            }
            if (choices.pack && medium != Medium::data) {
                pack_quiet_lanes(timeline, choices, heading, LaneKind::host,
                                 medium == Medium::figure && !timeline.rows_in(section, Layer::work).empty(),
                                 lanes);
                pack_quiet_lanes(timeline, choices, heading, LaneKind::stream, false, lanes);
            }
            std::ranges::stable_sort(lanes, {}, [&](const Band& band) {
                return places.contains(band.key) ? places.at(band.key) : places.size();
            });
            heading.hidden = std::ranges::all_of(lanes, &Band::hidden);
            bands.push_back(std::move(heading));
            std::ranges::move(lanes, std::back_inserter(bands));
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

void set_shown(const Arrangement& arrangement, const Band& band, bool shown, TimelineChoices& choices) {
    const bool resets_lanes = shown && band.is_heading() && !choices.lanes[band.key].hidden.value_or(false);
    for (const Band& other : arrangement.bands) {
        if (shown && other.file == band.file && other.section == band.section &&
            (other.is_heading() || resets_lanes)) {
            choices.lanes[other.key].hidden.reset();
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
