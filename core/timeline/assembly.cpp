#include "core/timeline/assembly.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/timeline/activity.h"

namespace graphstep {
namespace {

/// Gives slices their rows, in the order of their starts.
class RowPlacer {
public:
    explicit RowPlacer(bool nests) : nests_(nests) {}

    /// `most_rows_in_a_layer` if there is no room.
    int place(Interval time) {
        while (open_ > 0 && ends_[open_ - 1] <= time.start_ns) {
            --open_;
        }
        std::size_t row = nests_ ? open_ : 0;
        while (row > 0 && (ends_[row - 1] < time.end_ns() || ends_[row - 1] <= time.start_ns)) {
            --row;
        }
        while (row < open_ && ends_[row] > time.start_ns) {
            ++row;
        }
        if (row < most_rows_in_a_layer) {
            ends_.resize(std::max(ends_.size(), row + 1));
            ends_[row] = time.end_ns();
            open_ = std::max(open_, row + 1);
        }
        return static_cast<int>(row);
    }

private:
    bool nests_;
    /// By row, where its last slice ends.
    std::vector<std::int64_t> ends_;
    /// The rows from here on are free.
    std::size_t open_ = 0;
};

void add_idle_lanes(Timeline& timeline, SectionId section) {
    const auto by_device = rows_by_device(timeline, timeline.rows_in(section, Layer::work));
    for (const auto& [device, rows] : by_device) {
        const LabelId label = timeline.labels.add({SliceKind::idle, "idle"});
        const Interval whole{0, timeline.sections[section].duration_ns};
        std::vector<Slice> gaps;
        sweep_activity(timeline, rows, whole, [&](Interval gap) { gaps.push_back({gap, label}); });
        if (!gaps.empty()) {
            const std::string name =
                by_device.size() > 1 ? "GPU " + std::to_string(device) + " idle" : "idle";
            add_rows(timeline, add_lane(timeline, {section, name, LaneKind::idle, device}), Layer::nest,
                     std::move(gaps));
            // Right under the work, and above such lanes as Python's stacks.
            std::vector<LaneId>& lanes = timeline.sections[section].lanes;
            std::rotate(std::ranges::find(lanes, timeline.rows[rows.back()].lane) + 1, lanes.end() - 1,
                        lanes.end());
        }
    }
}

/// Choices about lanes are remembered by name.
void make_lane_names_distinct(Timeline& timeline, const Section& section) {
    std::map<std::string, int> uses;
    for (const LaneId lane : section.lanes) {
        std::string& name = timeline.lanes[lane].name;
        if (const int use = ++uses[name]; use > 1) {
            name += " (" + std::to_string(use) + ")";
        }
    }
}

}  // namespace

LaneId add_lane(Timeline& timeline, Lane lane) {
    const auto id = static_cast<LaneId>(timeline.lanes.size());
    timeline.sections[lane.section].lanes.push_back(id);
    timeline.lanes.push_back(std::move(lane));
    return id;
}

void add_rows(Timeline& timeline, LaneId lane, Layer layer, std::vector<Slice> slices) {
    // Of two that start together the outer comes first. Work with no length overlaps nothing, so it does.
    const bool nests = layer != Layer::work;
    const auto order = [nests](const Slice& slice) {
        return std::pair(slice.time.start_ns, nests ? -slice.time.duration_ns : slice.time.duration_ns);
    };
    if (!std::ranges::is_sorted(slices, {}, order)) {
        std::ranges::stable_sort(slices, {}, order);
    }
    std::vector<std::uint16_t> depths;
    depths.reserve(slices.size());
    std::vector<std::size_t> sizes;
    RowPlacer placer(nests);
    for (const Slice& slice : slices) {
        const std::size_t depth = depths.emplace_back(placer.place(slice.time));
        sizes.resize(std::max(sizes.size(), depth + 1));
        ++sizes[depth];
    }
    std::vector<std::vector<Slice>> rows(sizes.size());
    if (rows.size() == 1) {
        rows.front().swap(slices);
    }
    for (std::size_t index = 0; index < slices.size(); ++index) {
        rows[depths[index]].reserve(sizes[depths[index]]);
        rows[depths[index]].push_back(slices[index]);
    }
    if (rows.size() > most_rows_in_a_layer) {
        timeline.skipped["more than 2,000 deep on one lane"] += std::ssize(rows.back());
        rows.pop_back();
    }
    std::vector<RowId>& listed = timeline.lanes[lane].rows;
    for (int depth = 0; depth < std::ssize(rows); ++depth) {
        listed.push_back(static_cast<RowId>(timeline.rows.size()));
        timeline.rows.push_back({lane, layer, depth, SliceRow(std::move(rows[depth]))});
    }
    std::ranges::stable_sort(listed, {}, [&](RowId row) { return timeline.rows[row].layer; });
}

void add_arrow(Timeline& timeline, ArrowKind kind, SliceRef from, SliceRef to) {
    const bool waits = kind == ArrowKind::wait;
    const bool ends_a_call = waits && timeline.rows[to.row].layer == Layer::calls;
    timeline.arrows.at(static_cast<int>(kind))
        .push_back({ends_a_call ? timeline[to].time.end_ns() : timeline[to].time.start_ns, from, to,
                    waits ? timeline[from].time.end_ns() : timeline[from].time.start_ns});
}

Slice graph_slice(Timeline& timeline, Interval time, std::int64_t nodes, std::uint32_t tag) {
    return {time, timeline.labels.add({SliceKind::graph, "graph of " + count_text(nodes, "node")}), 0, tag};
}

void finish_timeline(Timeline& timeline) {
    for (SectionId section = 0; section < std::ssize(timeline.sections); ++section) {
        add_idle_lanes(timeline, section);
        make_lane_names_distinct(timeline, timeline.sections[section]);
        timeline.duration_ns = std::max(timeline.duration_ns, timeline.sections[section].duration_ns);
    }
    timeline.labels.drop_index();
    for (LaneRow& row : timeline.rows) {
        row.content.summarize();
    }
    for (std::vector<Arrow>& arrows : timeline.arrows) {
        const auto order = [](const Arrow& arrow) { return std::tuple(arrow.to_ns, arrow.to, arrow.from); };
        std::ranges::sort(arrows, {}, order);
        arrows.erase(std::ranges::unique(arrows, {}, order).begin(), arrows.end());
    }
}

}  // namespace graphstep
