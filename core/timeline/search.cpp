#include "core/timeline/search.h"

#include <algorithm>
#include <ranges>

#include "core/base/text.h"

namespace graphstep {
namespace {

SliceRef holder_of(const Timeline& timeline, SliceRef at, Layer layer) {
    const Interval time = timeline[at].time;
    for (const RowId row : timeline.lane_of(at.row).rows | std::views::reverse) {
        const LaneRow& candidate = timeline.rows[row];
        const std::size_t index = candidate.content.first_reaching(time.end_ns());
        const bool is_above =
            candidate.layer < timeline.rows[at.row].layer || candidate.depth < timeline.rows[at.row].depth;
        if (candidate.layer == layer && is_above && index < timeline.slices(row).size() &&
            timeline.slices(row)[index].time.start_ns <= time.start_ns) {
            return {row, static_cast<std::uint32_t>(index)};
        }
    }
    return {};
}

}  // namespace

Interval time_of(const Arrangement& arrangement, Pick pick) {
    const Interval time = (*arrangement.files[pick.file])[pick.slice].time;
    return {time.start_ns - arrangement.zero_of(pick.file), time.duration_ns};
}

Matches find_slices(const Arrangement& arrangement, const std::string& text) {
    const std::string wanted = lowercase(text);
    const auto holds = [&](std::string_view part) {
        return lowercase(std::string(part)).find(wanted) != std::string::npos;
    };
    Matches matches;
    for (const TimelinePtr& timeline : arrangement.files) {
        std::vector<bool>& labels = matches.labels.emplace_back(timeline->labels.size());
        for (LabelId id = 0; id < timeline->labels.size(); ++id) {
            const Label label = timeline->labels[id];
            labels[id] = holds(label.name) || holds(label.title) ||
                         std::ranges::any_of(arguments_of(label), holds, &SliceArgument::value);
        }
    }
    for (const Band& band : arrangement.bands) {
        if (band.hidden || band.is_heading()) {
            continue;
        }
        const Timeline& timeline = arrangement.timeline_of(band);
        // What is folded away is found too.
        for (const std::vector<RowId>& rows :
             band.folded ? std::vector(1, timeline.lanes[band.lane].rows) : band.lines) {
            timeline.for_each_slice(rows, [&](SliceRef at, const Slice& slice) {
                if (matches.labels[band.file][slice.label]) {
                    matches.picks.push_back({band.file, at});
                }
            });
        }
    }
    std::ranges::stable_sort(matches.picks, {},
                             [&](Pick pick) { return time_of(arrangement, pick).start_ns; });
    return matches;
}

Neighbours neighbours_of(const Timeline& timeline, SliceRef at) {
    const SliceRef graph =
        timeline.rows[at.row].layer == Layer::work ? holder_of(timeline, at, Layer::graphs) : SliceRef();
    const bool is_node =
        graph.row != no_id && (!timeline.origins.empty() || timeline[graph].tag == timeline[at].tag);
    Neighbours found;
    for (const ArrowKind kind : arrow_kinds) {
        for (const Arrow& arrow : timeline.arrows.at(static_cast<int>(kind))) {
            if (arrow.to == at || (is_node && arrow.to == graph)) {
                found.into.emplace_back(kind, arrow);
            } else if (arrow.from == at) {
                found.out_of.emplace_back(kind, arrow);
            }
        }
    }
    return found;
}

SliceRef parent_of(const Timeline& timeline, SliceRef at) {
    return holder_of(timeline, at, Layer::nest);
}

}  // namespace graphstep
