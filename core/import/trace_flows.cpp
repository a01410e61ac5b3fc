#include "core/import/trace_flows.h"

#include <algorithm>

#include "core/import/trace_vocabulary.h"
#include "core/timeline/assembly.h"

namespace graphstep {

void TraceFlows::take(const TraceEvent& event, const TraceLanes::Thread& thread, std::int64_t ns) {
    const auto named =
        std::ranges::find(arrow_kinds, event.category, [](ArrowKind kind) { return name_of(kind); });
    steps_.push_back({chain_of(event, true), ns, &thread,
                      thread.is_ours && named != arrow_kinds.end() ? *named : ArrowKind::flow,
                      event.phase == "f" && event.binding_point != "e" ? 'n' : event.phase.front()});
}

SliceRef TraceFlows::slice_at(const Timeline& timeline, const Step& step) {
    const LaneId lane = step.thread->stream_lane != no_id ? step.thread->stream_lane : step.thread->lane;
    const std::int64_t ns = step.ns - timeline.origin_ns;
    SliceRef best;
    for (const RowId row : lane == no_id ? std::span<const RowId>() : timeline.lanes[lane].rows) {
        const std::span<const Slice> slices = timeline.slices(row);
        const auto start_of = [](const Slice& slice) { return slice.time.start_ns; };
        const SliceRef found{
            row,
            static_cast<std::uint32_t>(
                step.phase == 'n' ? std::ranges::lower_bound(slices, ns, {}, start_of) - slices.begin()
                                  : std::ranges::upper_bound(slices, ns, {}, start_of) - slices.begin() - 1)};
        const Layer layer = timeline.rows[row].layer;
        if (found.index >= slices.size() || slices[found.index].time.end_ns() < ns || layer == Layer::marks ||
            (timeline.lanes[lane].kind == LaneKind::stream && layer != Layer::work)) {
            continue;
        }
        const auto distance = [&](SliceRef at) { return std::abs(timeline[at].time.start_ns - ns); };
        if (best.row == no_id || distance(found) < distance(best) ||
            (distance(found) == distance(best) && step.phase != 'n')) {
            best = found;
        }
    }
    return best;
}

void TraceFlows::link(Timeline& timeline) {
    std::ranges::stable_sort(steps_, {}, [](const Step& step) { return std::pair(step.chain, step.ns); });
    std::int64_t loose = 0;
    bool previous_is_linked = false;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
        const Step& step = steps_[index];
        const Step* next = index + 1 < steps_.size() ? &steps_[index + 1] : nullptr;
        const bool goes_on = next != nullptr && next->chain == step.chain &&
                             (step.phase == 's' || step.phase == 't') && next->phase != 's';
        const SliceRef from = goes_on ? slice_at(timeline, step) : SliceRef();
        const SliceRef to = from.row != no_id ? slice_at(timeline, *next) : SliceRef();
        if (to.row != no_id && to != from) {
            add_arrow(timeline, step.kind, from, to);
        }
        loose += to.row == no_id && !previous_is_linked ? 1 : 0;
        previous_is_linked = to.row != no_id;
    }
    if (loose > 0) {
        timeline.skipped["flows without a slice at both ends"] = loose;
    }
}

}  // namespace graphstep
