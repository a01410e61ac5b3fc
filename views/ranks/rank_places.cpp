#include "views/ranks/rank_places.h"

#include "core/report/rank_stack.h"
#include "core/timeline/activity.h"

namespace graphstep {
namespace {

void go_to_arrival(TimelineState& state, const Meeting& meeting, int member) {
    const Timeline& timeline = *state.subjects()[member].timeline;
    Interval own = meeting.arrival_of(member)->time;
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
    Interval whole = meeting.time();
    whole.start_ns += timeline.stacked->zero_ns - state.arrangement().zero_of(member);
    state.show_around(whole);
}

}  // namespace

void go_to_meeting(TimelineState& state, int meeting) {
    const RankStack& stack = *state.stack();
    go_to_arrival(state, stack.alignment.meetings.at(meeting), stack.lateness.delays.at(meeting).member);
}

void go_to_rank(TimelineState& state, int member) {
    const RankStack& stack = *state.stack();
    const Meeting* chosen = nullptr;
    std::pair<std::int64_t, std::int64_t> most(-1, 0);
    for (std::size_t index = 0; index < stack.alignment.meetings.size(); ++index) {
        const Delay& delay = stack.lateness.delays[index];
        if (const Arrival* own = stack.alignment.meetings[index].arrival_of(member)) {
            const std::pair weight(delay.member == member ? delay.own_ns : 0, own->time.duration_ns);
            chosen = weight > most ? &stack.alignment.meetings[index] : chosen;
            most = std::max(most, weight);
        }
    }
    if (chosen != nullptr) {
        go_to_arrival(state, *chosen, member);
    }
}

}  // namespace graphstep
