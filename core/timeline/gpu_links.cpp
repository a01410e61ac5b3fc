#include "core/timeline/gpu_links.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/timeline/assembly.h"

namespace graphstep {
namespace {

class GpuLinker {
public:
    GpuLinker(Timeline& timeline, SectionId section)
        : timeline_(timeline), section_(section), work_rows_(timeline.rows_in(section, Layer::work)) {
        std::vector<RowId> rows = timeline.rows_in(section, Layer::calls);
        std::erase_if(rows, [&](RowId row) { return timeline.lane_of(row).kind != LaneKind::host; });
        timeline.for_each_slice(rows, [&](SliceRef at, const Slice& slice) {
            if (slice.tag != 0) {
                calls_.push_back({slice.tag, at});
            }
        });
        std::ranges::stable_sort(calls_, {}, &Call::correlation);
        drop_ambiguous_ids();
    }

    void link_launches() {
        for (const LaneId lane : timeline_.sections[section_].lanes) {
            link_launches(lane);
        }
    }

    void link_wait(const TracedEventWait& wait) {
        const SliceRef from = work_beside(wait.awaited, wait.record_call, false);
        const SliceRef to =
            wait.waiting == no_id ? call_of(wait.wait_call) : work_beside(wait.waiting, wait.wait_call, true);
        if (from.row != no_id && to.row != no_id && wait.waiting != wait.awaited &&
            (wait.waiting != no_id || kind_of(to) == SliceKind::sync)) {
            add_arrow(timeline_, ArrowKind::wait, from, to);
            explained_.push_back(to);
        }
    }

    /// A call that synchronizes is taken to have waited for the last work that ended while it lasted.
    void link_blocked_calls() {
        std::ranges::sort(explained_);
        for (const Call& call : calls_) {
            if (kind_of(call.at) == SliceKind::sync && !std::ranges::binary_search(explained_, call.at)) {
                const Interval time = timeline_[call.at].time;
                if (const SliceRef work = last_ended(timeline_, work_rows_, time.end_ns());
                    work.row != no_id && timeline_[work].time.end_ns() > time.start_ns) {
                    add_arrow(timeline_, ArrowKind::wait, work, call.at);
                }
            }
        }
    }

private:
    struct Call {
        std::uint32_t correlation;
        SliceRef at;
    };

    SliceKind kind_of(SliceRef at) const { return timeline_.labels.kind(timeline_[at].label); }

    /// The outermost, since the runtime's call and the driver's inside it may share an id.
    SliceRef call_of(std::uint32_t correlation) const {
        const auto found = std::ranges::lower_bound(calls_, correlation, {}, &Call::correlation);
        return found != calls_.end() && found->correlation == correlation ? found->at : SliceRef();
    }

    /// A trace that was merged from several processes repeats ids, and a wrong arrow is worse than none.
    void drop_ambiguous_ids() {
        std::vector<std::uint32_t> repeated;
        for (std::size_t index = 1; index < calls_.size(); ++index) {
            const auto lane_of = [&](std::size_t call) { return timeline_.rows[calls_[call].at.row].lane; };
            if (calls_[index].correlation == calls_[index - 1].correlation &&
                lane_of(index) != lane_of(index - 1)) {
                repeated.push_back(calls_[index].correlation);
            }
        }
        std::erase_if(
            calls_, [&](const Call& call) { return std::ranges::binary_search(repeated, call.correlation); });
        if (!repeated.empty()) {
            timeline_.warnings.push_back(
                count_text(std::ssize(repeated), "call") +
                " had another thread's correlation id, as when processes are merged into one trace; they get "
                "no arrows, and devices of one number share their lanes");
        }
    }

    /// The first work that was launched after a call, or the last before it. A stream keeps their order.
    SliceRef work_beside(LaneId lane, std::uint32_t call, bool after) const {
        SliceRef best;
        for (const RowId row : timeline_.work_rows_of(lane)) {
            const std::span<const Slice> slices = timeline_.slices(row);
            const auto index = std::ranges::lower_bound(slices, call, {}, &Slice::tag) - slices.begin();
            const SliceRef found{row, static_cast<std::uint32_t>(after ? index : index - 1)};
            if (found.index < slices.size() &&
                (best.row == no_id ||
                 (timeline_[found].time.start_ns < timeline_[best].time.start_ns) == after)) {
                best = found;
            }
        }
        return best;
    }

    void link_launches(LaneId lane) {
        struct Group {
            std::int64_t start_ns;
            std::int64_t end_ns;
            std::int64_t nodes;
        };
        std::map<std::uint32_t, Group> groups;
        const std::vector<RowId> rows = timeline_.work_rows_of(lane);
        timeline_.for_each_slice(rows, [&](SliceRef at, const Slice& slice) {
            if (slice.time.start_ns < 0) {
                return;
            }
            const SliceRef call = call_of(slice.tag);
            if (kind_of(at) == SliceKind::replay ||
                (call.row != no_id && kind_of(call) != SliceKind::graph_launch)) {
                call.row != no_id ? link_launch(call, at) : void();
            } else if (call.row != no_id || shares_its_id(at)) {
                Group& group =
                    groups.try_emplace(slice.tag, slice.time.start_ns, slice.time.end_ns(), 0).first->second;
                group = {std::min(group.start_ns, slice.time.start_ns),
                         std::max(group.end_ns, slice.time.end_ns()), group.nodes + 1};
            }
        });
        std::vector<Slice> spans;
        spans.reserve(groups.size());
        for (const auto& [tag, group] : groups) {
            spans.push_back(
                graph_slice(timeline_, {group.start_ns, group.end_ns - group.start_ns}, group.nodes, tag));
        }
        const auto first_new = static_cast<RowId>(timeline_.rows.size());
        add_rows(timeline_, lane, Layer::graphs, std::move(spans));
        for (RowId row = first_new; row < std::ssize(timeline_.rows); ++row) {
            timeline_.for_each_slice(std::array{row}, [&](SliceRef at, const Slice& slice) {
                if (const SliceRef call = call_of(slice.tag); call.row != no_id) {
                    add_arrow(timeline_, ArrowKind::launch, call, at);
                }
            });
        }
    }

    /// Only a graph's work does, so a replay is known even if it was launched before the trace began.
    bool shares_its_id(SliceRef at) const {
        const std::span<const Slice> slices = timeline_.slices(at.row);
        const std::uint32_t tag = slices[at.index].tag;
        return tag != 0 && ((at.index > 0 && slices[at.index - 1].tag == tag) ||
                            (at.index + 1 < slices.size() && slices[at.index + 1].tag == tag));
    }

    void link_launch(SliceRef call, SliceRef work) {
        add_arrow(timeline_, ArrowKind::launch, call, work);
        // A copy to pageable memory holds its call up.
        const Label label = timeline_.labels[timeline_[work].label];
        if (label.kind == SliceKind::copy && label.name.find("DtoH") != std::string_view::npos &&
            timeline_[work].time.end_ns() <= timeline_[call].time.end_ns()) {
            add_arrow(timeline_, ArrowKind::wait, work, call);
        }
    }

    Timeline& timeline_;
    SectionId section_;
    std::vector<RowId> work_rows_;
    std::vector<Call> calls_;
    std::vector<SliceRef> explained_;
};

}  // namespace

void link_gpu_work(Timeline& timeline, SectionId section, std::span<const TracedEventWait> waits) {
    GpuLinker linker(timeline, section);
    linker.link_launches();
    for (const TracedEventWait& wait : waits) {
        linker.link_wait(wait);
    }
    linker.link_blocked_calls();
}

SliceRef starting_with(const Timeline& timeline, SliceRef at, Layer layer) {
    const std::int64_t start = timeline[at].time.start_ns;
    for (const RowId row : timeline.lane_of(at.row).rows) {
        if (timeline.rows[row].layer == layer) {
            const std::span<const Slice> slices = timeline.slices(row);
            const auto found = std::ranges::lower_bound(
                slices, start, {}, [](const Slice& slice) { return slice.time.start_ns; });
            if (found != slices.end() && found->time.start_ns == start) {
                return {row, static_cast<std::uint32_t>(found - slices.begin())};
            }
        }
    }
    return at;
}

SliceRef last_ended(const Timeline& timeline, std::span<const RowId> rows, std::int64_t ns) {
    SliceRef last;
    for (const RowId row : rows) {
        const std::size_t after = timeline.rows[row].content.first_reaching(ns + 1);
        const SliceRef found{row, static_cast<std::uint32_t>(after - 1)};
        if (after > 0 &&
            (last.row == no_id || timeline[found].time.end_ns() > timeline[last].time.end_ns())) {
            last = found;
        }
    }
    return last;
}

}  // namespace graphstep
