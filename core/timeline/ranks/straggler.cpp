#include "core/timeline/ranks/straggler.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/base/text.h"
#include "core/timeline/assembly.h"

namespace graphstep {
namespace {

constexpr std::int64_t least_lateness_ns = 20'000;
/// A straggler is this many times as late as any other rank.
constexpr std::int64_t straggler_lead = 3;
/// It is either late again and again, for this part of the time...
constexpr int fewest_late_arrivals = 3;
constexpr double least_repeated_share = 0.02;
/// ...with a lead of this many standard deviations, or with the others hardly ever late...
constexpr double least_deviations = 2;
constexpr std::int64_t unopposed_lead = 20;
/// ...or so late that no accident of scheduling is likely.
constexpr double least_single_share = 0.25;
constexpr std::int64_t least_single_ns = 20'000'000;
/// On the host, a rank that has lost its core waits about this long to get one back...
constexpr std::int64_t time_slice_ns = 10'000'000;
/// ...so its delays must exceed that by this much in all, or add up to this much.
constexpr std::int64_t least_beyond_time_slices_ns = 30'000'000;
constexpr std::int64_t least_on_host_ns = 100'000'000;
constexpr std::size_t most_meetings_looked_back = 1000;

Arrival last_of(const MatchedCollective& collective) {
    return std::ranges::max(collective.arrivals, {}, [](const Arrival& one) { return one.time.start_ns; });
}

/// The starts rest on the alignment, and the lengths on the two ending together. Only what both show counts.
std::int64_t wait_for(const Arrival& last, const Arrival& own) {
    return std::max<std::int64_t>(
        std::min(last.time.start_ns - own.time.start_ns, own.time.duration_ns - last.time.duration_ns), 0);
}

/// Cuts from each what the ones before it cover, and gives the time of all.
std::int64_t flatten(std::vector<RankDelay>& delays) {
    std::ranges::stable_sort(delays, {}, [](const RankDelay& delay) { return delay.time.start_ns; });
    std::int64_t total = 0;
    std::int64_t covered = 0;
    for (auto& [time, member] : delays) {
        const std::int64_t start = std::max(time.start_ns, covered);
        covered = std::max(covered, time.end_ns());
        time = {start, covered - start};
        total += time.duration_ns;
    }
    std::erase_if(delays, [](const RankDelay& delay) { return delay.time.duration_ns == 0; });
    return total;
}

class LatenessFinder {
public:
    LatenessFinder(const std::vector<RankCalls>& members, const RankAlignment& alignment)
        : members_(members), alignment_(alignment), history_(members.size()), waits_(members.size()) {
        result_.by_rank.resize(members.size());
    }

    Lateness find() && {
        std::ranges::for_each(alignment_.collectives,
                              [this](const MatchedCollective& collective) { take(collective); });
        for (int member = 0; member < std::ssize(members_); ++member) {
            RankLateness& rank_lateness = result_.by_rank[member];
            rank_lateness.late_ns = flatten(rank_lateness.delays);
            rank_lateness.waited_ns = flatten(waits_[member]);
            std::ranges::copy(waits_[member], std::back_inserter(rank_lateness.delays));
            flatten(rank_lateness.delays);
            rank_lateness.compared_ns = compared_time(member);
        }
        result_.summary = name_straggler();
        return std::move(result_);
    }

private:
    std::int64_t noise_between(int left, int right) const {
        return std::max(least_lateness_ns,
                        2 * std::max(alignment_.clocks[left].spread_ns, alignment_.clocks[right].spread_ns));
    }

    /// A rank may be done with a broadcast before another has come to it.
    bool were_there_together(const Arrival& one, const Arrival& other) const {
        return std::max(one.time.start_ns, other.time.start_ns) <=
               std::min(one.time.end_ns(), other.time.end_ns()) + noise_between(one.member, other.member);
    }

    /// What `late` has waited for others since it last met `waiting`, and now passes on.
    std::int64_t inherited_by(int late, int waiting) const {
        std::int64_t inherited = 0;
        for (const auto& [collective, waited] :
             history_[late] | std::views::reverse | std::views::take(most_meetings_looked_back)) {
            const Arrival* theirs = collective->arrival_of(waiting);
            if (theirs != nullptr && were_there_together(*theirs, last_of(*collective))) {
                break;
            }
            inherited += waited;
        }
        return inherited;
    }

    void take(const MatchedCollective& collective) {
        const Arrival last = last_of(collective);
        const auto wait_of = [&](const Arrival& own) {
            const std::int64_t waited = were_there_together(own, last) ? wait_for(last, own) : 0;
            return waited > noise_between(last.member, own.member) ? waited : 0;
        };
        std::vector<Arrival> others = collective.arrivals;
        std::erase_if(others, [&](const Arrival& one) {
            return one.member == last.member || !were_there_together(one, last);
        });
        std::ranges::sort(others, {}, wait_of);
        const Arrival& typical = others.empty() ? last : others[(others.size() - 1) / 2];

        Delay& delay = result_.delays.emplace_back(Delay{last.member, wait_of(typical)});
        delay.own_ns = delay.late_ns - inherited_by(last.member, typical.member);
        delay.own_ns = delay.own_ns > noise_between(last.member, typical.member) ? delay.own_ns : 0;
        if (RankLateness& rank_lateness = result_.by_rank[last.member]; delay.own_ns > 0) {
            ++rank_lateness.late_in;
            rank_lateness.longest_ns = std::max(rank_lateness.longest_ns, delay.own_ns);
            rank_lateness.delays.push_back({{last.time.start_ns - delay.own_ns, delay.own_ns}, last.member});
        }
        for (const Arrival& own : collective.arrivals) {
            ++result_.by_rank[own.member].matched;
            history_[own.member].emplace_back(&collective, wait_of(own));
            if (wait_of(own) > 0) {
                waits_[own.member].push_back({{own.time.start_ns, wait_of(own)}, last.member});
            }
        }
    }

    std::int64_t compared_time(int member) const {
        const RankClock& own = alignment_.clocks[member];
        const std::vector<RankDelay>& delays = result_.by_rank[member].delays;
        // The others may have been waiting before its own recording began.
        const std::int64_t start =
            delays.empty() ? own.start_ns : std::min(own.start_ns, delays.front().time.start_ns);
        const std::int64_t end = own.start_ns + members_[member].duration_ns;
        std::int64_t longest = 0;
        for (int other = 0; other < std::ssize(members_) && own.aligned_with != no_id; ++other) {
            if (const RankClock& theirs = alignment_.clocks[other];
                other != member && theirs.aligned_with == own.aligned_with) {
                longest = std::max(longest, std::min(end, theirs.start_ns + members_[other].duration_ns) -
                                                std::max(start, theirs.start_ns));
            }
        }
        return longest;
    }

    /// Of the lead of one member over another, if a coin decided whose each of their delays was.
    double deviation_between(int one, int other) const {
        double squares = 0;
        for (const int member : {one, other}) {
            for (const RankDelay& delay : result_.by_rank[member].delays) {
                squares +=
                    delay.member == member ? std::pow(static_cast<double>(delay.time.duration_ns), 2) : 0;
            }
        }
        return std::sqrt(squares);
    }

    bool scheduling_explains(int member) const {
        const RankLateness& rank_lateness = result_.by_rank[member];
        std::int64_t beyond_time_slices = 0;
        for (const RankDelay& delay : rank_lateness.delays) {
            if (delay.member == member) {
                beyond_time_slices += std::max<std::int64_t>(delay.time.duration_ns - time_slice_ns, 0);
            }
        }
        return std::ranges::all_of(members_[member].calls, &CollectiveCall::on_host) &&
               rank_lateness.late_ns < least_on_host_ns && beyond_time_slices < least_beyond_time_slices_ns;
    }

    std::string name_straggler() {
        if (alignment_.collectives.empty()) {
            return "No straggler is named: no collective could be matched between ranks.";
        }
        std::vector<int> order(members_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater(),
                                 [&](int member) { return result_.by_rank[member].late_ns; });
        const RankLateness& worst = result_.by_rank[order[0]];
        const std::int64_t next_ns = result_.by_rank[order[1]].late_ns;
        if (worst.late_ns == 0) {
            return fmt::format("No straggler: no one rank keeps the others waiting in {}.",
                               count_text(std::ssize(alignment_.collectives), "matched collective"));
        }
        const int rank = members_[order[0]].rank;
        const double share = static_cast<double>(worst.late_ns) /
                             static_cast<double>(std::max(worst.compared_ns, worst.late_ns));
        const std::string figures =
            fmt::format("late to {} of {}, by {}{} ({:.1f}% of the time compared)",
                        grouped_digits(worst.late_in), count_text(worst.matched, "matched collective"),
                        duration_text(worst.late_ns), worst.late_in > 1 ? " in all" : "", 100 * share);
        if (share < least_repeated_share) {
            return fmt::format("No straggler: the latest is rank {}, {}.", rank, figures);
        }
        if (worst.late_ns < straggler_lead * next_ns) {
            return fmt::format("No single straggler: rank {} is {}, and rank {} by {}.", rank, figures,
                               members_[order[1]].rank, duration_text(next_ns));
        }
        const bool is_clear = worst.late_ns >= unopposed_lead * next_ns ||
                              static_cast<double>(worst.late_ns - next_ns) >=
                                  least_deviations * deviation_between(order[0], order[1]);
        const bool is_one_delay = 5 * worst.longest_ns > 4 * worst.late_ns;
        const bool is_repeated = worst.late_in >= fewest_late_arrivals && is_clear && !is_one_delay;
        if (!is_repeated && (share < least_single_share || worst.late_ns < least_single_ns)) {
            return fmt::format("No straggler is named: rank {} is {}, but too seldom to tell from chance.",
                               rank, figures);
        }
        if (scheduling_explains(order[0])) {
            return fmt::format(
                "No straggler is named: rank {} is {}, which the operating system's scheduling can explain. "
                "Record more steps.",
                rank, figures);
        }
        result_.straggler = order[0];
        return fmt::format("Rank {} is the straggler: {}.{}", rank, figures,
                           is_one_delay ? " That is mostly one delay, which may not repeat." : "");
    }

    const std::vector<RankCalls>& members_;
    const RankAlignment& alignment_;
    /// By member, its meetings so far and how long it waited in each.
    std::vector<std::vector<std::pair<const MatchedCollective*, std::int64_t>>> history_;
    std::vector<std::vector<RankDelay>> waits_;
    Lateness result_;
};

}  // namespace

Lateness find_straggler(const std::vector<RankCalls>& members, const RankAlignment& alignment) {
    return LatenessFinder(members, alignment).find();
}

void add_lateness(Timeline& timeline, const std::vector<RankCalls>& members, const RankAlignment& alignment,
                  const Lateness& lateness, int member) {
    const RankClock& clock = alignment.clocks[member];
    const RankLateness& rank_lateness = lateness.by_rank[member];
    const bool is_straggler = lateness.straggler == member;
    const std::string text = fmt::format(
        "{}{}, {}", is_straggler ? "the straggler: " : "",
        rank_lateness.late_ns == 0 ? "never late" : "late by " + duration_text(rank_lateness.late_ns),
        rank_lateness.waited_ns == 0 ? "never waits" : "waits " + duration_text(rank_lateness.waited_ns));
    timeline.stacked = {-clock.start_ns, clock.aligned_with == no_id ? "not aligned" : text, is_straggler};
    std::vector<Slice> slices;
    for (const auto& [time, late] : rank_lateness.delays) {
        const std::string name =
            late == member ? "late" : fmt::format("waits for rank {}", members[late].rank);
        slices.push_back(
            {{time.start_ns - clock.start_ns, time.duration_ns},
             timeline.labels.add({late == member ? SliceKind::late : SliceKind::waiting, name})});
    }
    if (!slices.empty()) {
        const LaneId lane = add_lane(timeline, {0, "late or waiting", LaneKind::arrivals});
        add_rows(timeline, lane, Layer::nest, std::move(slices));
        timeline.rows.back().content.summarize();
        std::vector<LaneId>& lanes = timeline.sections.front().lanes;
        std::rotate(lanes.begin(), lanes.end() - 1, lanes.end());
    }
}

}  // namespace graphstep
