#include "views/timeline/rank_places.h"

#include "core/export/rank_stack.h"
#include "core/timeline/activity.h"

namespace graphstep {
namespace {

void go_to_arrival(TimelineState& state, const MatchedCollective& collective, int member) {
    const Timeline& timeline = *state.opened_files()[member].timeline;
    Interval own = collective.arrival_of(member)->time;
    own.start_ns += timeline.stacked->zero_ns;
    for (RowId row = 0; row < std::ssize(timeline.rows); ++row) {
        for (const Slice& slice : slices_within(timeline.rows[row].content, own)) {
            const SliceKind kind = timeline.labels.kind(slice.label);
            if (slice.time == own && (kind == SliceKind::collective || kind == SliceKind::host_collective ||
                                      kind == SliceKind::exchange)) {
                state.go_to(
                    {member, {row, static_cast<std::uint32_t>(&slice - timeline.slices(row).data())}});
            }
        }
    }
    Interval whole = collective.time();
    whole.start_ns += timeline.stacked->zero_ns - state.arrangement().zero_of(member);
    state.show_around(whole);
}

}  // namespace

void go_to_collective(TimelineState& state, int collective) {
    const RankStack& stack = *state.stack();
    go_to_arrival(state, stack.alignment.collectives.at(collective),
                  stack.lateness.delays.at(collective).member);
}

void go_to_rank(TimelineState& state, int member) {
    const RankStack& stack = *state.stack();
    const MatchedCollective* chosen = nullptr;
    std::pair<std::int64_t, std::int64_t> most(-1, 0);
    for (std::size_t index = 0; index < stack.alignment.collectives.size(); ++index) {
        const Delay& delay = stack.lateness.delays[index];
        if (const Arrival* own = stack.alignment.collectives[index].arrival_of(member)) {
            const std::pair weight(delay.member == member ? delay.own_ns : 0, own->time.duration_ns);
            chosen = weight > most ? &stack.alignment.collectives[index] : chosen;
            most = std::max(most, weight);
        }
    }
    if (chosen != nullptr) {
        go_to_arrival(state, *chosen, member);
    }
}

}  // namespace graphstep
