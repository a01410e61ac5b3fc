#include "core/timeline/ranks/rank_alignment.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/timeline/ranks/clock_fit.h"

namespace graphstep {
namespace {

/// A rank that fits none of its first few peers is not tried against hundreds more.
constexpr int most_failed_fits = 4;
/// In the order of their ends, a call is offered to this many that follow it.
constexpr std::size_t offered_neighbours = 8;
constexpr std::int64_t least_slack_ns = 10'000;
constexpr std::int64_t largest_clock_error_ns = 2'000'000'000'000'000'000;

using ComparableCalls = std::vector<ComparableCall>;

std::vector<ComparableCalls> comparable_calls(const std::vector<RankCalls>& members) {
    // Often only one rank records shapes.
    const bool all_have_sizes = std::ranges::all_of(members, [](const RankCalls& member) {
        return member.calls.empty() || std::ranges::any_of(member.calls, [](const CollectiveCall& call) {
                   return call.elements != no_id;
               });
    });
    std::map<std::tuple<std::string_view, std::string_view, std::string_view, std::int64_t, std::int64_t>,
             int>
        signatures;
    std::vector<ComparableCalls> all;
    for (const RankCalls& member : members) {
        ComparableCalls& own = all.emplace_back();
        for (const CollectiveCall& call : member.calls) {
            const auto signature = signatures.try_emplace(
                {call.kind, call.group, call.members, all_have_sizes ? call.elements : no_id, call.sequence},
                static_cast<int>(signatures.size()));
            const bool has_root = call.kind == "broadcast" || call.kind == "reduce" ||
                                  call.kind == "gather" || call.kind == "scatter";
            own.push_back({call.time, signature.first->second, call.sequence != no_id, has_root, own.size()});
        }
        std::ranges::stable_sort(own, {}, [](const ComparableCall& call) { return call.time.end_ns(); });
    }
    return all;
}

class RankAligner {
public:
    explicit RankAligner(const std::vector<RankCalls>& members)
        : members_(members), calls_(comparable_calls(members)), failures_(members.size()) {
        result_.clocks.resize(members.size());
        for (const ComparableCalls& calls : calls_) {
            std::vector<int>& own = signatures_.emplace_back();
            std::ranges::transform(calls, std::back_inserter(own), &ComparableCall::signature);
            std::ranges::sort(own);
        }
    }

    RankAlignment align() && {
        for (int first = 0; first < std::ssize(members_); ++first) {
            if (result_.clocks[first].aligned_with == no_id) {
                align_with(first);
            }
        }
        const std::int64_t earliest = std::ranges::min(result_.clocks, {}, &RankClock::start_ns).start_ns;
        for (RankClock& clock : result_.clocks) {
            clock.start_ns -= earliest;
        }
        find_meetings();
        return std::move(result_);
    }

private:
    struct PlacedCall {
        int member = 0;
        const ComparableCall* call = nullptr;
        Interval time;
    };

    std::optional<std::int64_t> offset_by_clocks(int reference, int other) const {
        const std::optional<std::int64_t>& from = members_[reference].clock_ns;
        const std::optional<std::int64_t>& to = members_[other].clock_ns;
        return from && to
                   ? std::optional(std::clamp(*to - *from, -largest_clock_error_ns, largest_clock_error_ns))
                   : std::nullopt;
    }

    std::optional<std::int64_t> offset_by_steps(int reference, int other) const {
        const auto& theirs = members_[reference].steps;
        // From the end, since the first step holds the profiler's start.
        for (const auto& [step, start] : members_[other].steps | std::views::reverse) {
            if (const auto same = theirs.find(step); same != theirs.end()) {
                return same->second - start;
            }
        }
        return std::nullopt;
    }

    std::optional<ClockFit> fit_pair(int reference, int other) const {
        const std::optional<std::int64_t> by_clocks = offset_by_clocks(reference, other);
        const std::optional<std::int64_t> by_steps = offset_by_steps(reference, other);
        std::vector<std::int64_t> hints;
        for (const std::optional<std::int64_t>& hint : {by_clocks, by_steps}) {
            if (hint) {
                hints.push_back(*hint);
            }
        }
        std::optional<ClockFit> fit = fit_clock(calls_[reference], calls_[other], hints);
        if (!fit || !by_clocks) {
            return fit;
        }
        const std::int64_t correction = std::abs(fit->offset_ns - *by_clocks);
        const bool are_other_steps =
            !by_steps && !members_[reference].steps.empty() && !members_[other].steps.empty();
        if (are_other_steps &&
            2 * correction > members_[other].duration_ns / std::ssize(members_[other].steps)) {
            return std::nullopt;
        }
        // Ends that scatter by more than the correction are no reason to doubt the clocks.
        fit->offset_ns = correction <= fit->spread_ns ? *by_clocks : fit->offset_ns;
        return fit;
    }

    bool have_like_calls(int left, int right) const {
        return std::ranges::any_of(signatures_[left], [&](int signature) {
            return std::ranges::binary_search(signatures_[right], signature);
        });
    }

    /// Where its clock says, unless that would shrink the ranks to dots.
    std::int64_t unaligned_start(int member) const {
        const std::int64_t offset = offset_by_clocks(0, member).value_or(0);
        return std::abs(offset) < 4 * (members_[0].duration_ns + members_[member].duration_ns) ? offset : 0;
    }

    /// Ranks that share no group with the first are reached through those that do.
    void align_with(int first) {
        std::vector<RankClock>& clocks = result_.clocks;
        clocks[first].start_ns = unaligned_start(first);
        std::vector<int> reached{first};
        for (std::size_t next = 0; next < reached.size(); ++next) {
            const int reference = reached[next];
            for (int other = first + 1; other < std::ssize(members_); ++other) {
                if (clocks[other].aligned_with != no_id || failures_[other] >= most_failed_fits ||
                    !have_like_calls(reference, other)) {
                    continue;
                }
                const std::optional<ClockFit> fit = fit_pair(reference, other);
                if (!fit) {
                    ++failures_[other];
                    continue;
                }
                clocks[other] = {clocks[reference].start_ns + fit->offset_ns, first, fit->spread_ns};
                if (clocks[first].aligned_with == no_id) {
                    clocks[first].aligned_with = first;
                    clocks[first].spread_ns = fit->spread_ns;
                }
                reached.push_back(other);
            }
        }
        for (const int member : reached) {
            if (const std::optional<std::int64_t> by_clocks = offset_by_clocks(first, member);
                by_clocks && reached.size() > 1) {
                clocks[member].ahead_ns = *by_clocks - (clocks[member].start_ns - clocks[first].start_ns);
            }
        }
    }

    void find_meetings() {
        std::map<std::pair<int, int>, std::vector<PlacedCall>> alike;
        for (int member = 0; member < std::ssize(members_); ++member) {
            const RankClock& clock = result_.clocks[member];
            for (const ComparableCall& call : calls_[member]) {
                if (clock.aligned_with != no_id) {
                    alike[{clock.aligned_with, call.signature}].push_back(
                        {member, &call, {call.time.start_ns + clock.start_ns, call.time.duration_ns}});
                }
            }
        }
        for (auto& [signature, calls] : alike) {
            std::ranges::stable_sort(calls, {}, [](const PlacedCall& call) { return call.time.end_ns(); });
            join(calls);
        }
        std::ranges::stable_sort(result_.collectives, {}, [](const MatchedCollective& collective) {
            return collective.time().end_ns();
        });
    }

    bool can_join(const std::vector<Arrival>& left, const std::vector<Arrival>& right,
                  const ComparableCall& like) const {
        bool all_together = true;
        bool any_together = false;
        for (const Arrival& one : left) {
            for (const Arrival& other : right) {
                if (one.member == other.member) {
                    return false;
                }
                const std::int64_t spread =
                    std::max(result_.clocks[one.member].spread_ns, result_.clocks[other.member].spread_ns);
                const bool together = run_together(one.time, other.time, least_slack_ns + 3 * spread);
                all_together = all_together && together;
                any_together = any_together || together;
            }
        }
        return like.is_numbered || (like.has_root ? any_together : all_together);
    }

    /// The closest ends go first, which keeps apart the like collectives of groups that have no names.
    void join(const std::vector<PlacedCall>& calls) {
        std::vector<std::tuple<std::int64_t, std::size_t, std::size_t>> offers;
        std::vector<std::vector<Arrival>> groups;
        for (std::size_t at = 0; at < calls.size(); ++at) {
            groups.push_back({{calls[at].member, calls[at].time}});
            for (std::size_t next = at + 1; next < std::min(calls.size(), at + 1 + offered_neighbours);
                 ++next) {
                offers.emplace_back(calls[next].time.end_ns() - calls[at].time.end_ns(), at, next);
            }
        }
        std::ranges::sort(offers);
        std::vector<std::size_t> joined_to(calls.size());
        std::iota(joined_to.begin(), joined_to.end(), 0);
        const auto group_of = [&](std::size_t at) {
            while (joined_to[at] != at) {
                at = joined_to[at] = joined_to[joined_to[at]];
            }
            return at;
        };
        for (const auto& [apart, one, other] : offers) {
            const std::size_t kept = group_of(one);
            const std::size_t taken = group_of(other);
            if (kept != taken && can_join(groups[kept], groups[taken], *calls[one].call)) {
                joined_to[taken] = kept;
                std::ranges::copy(std::exchange(groups[taken], {}), std::back_inserter(groups[kept]));
                std::ranges::sort(groups[kept], {}, &Arrival::member);
            }
        }
        for (std::size_t at = 0; at < calls.size(); ++at) {
            if (groups[at].size() > 1) {
                result_.collectives.push_back(
                    {members_[calls[at].member].calls[calls[at].call->index], std::move(groups[at])});
            }
        }
    }

    const std::vector<RankCalls>& members_;
    std::vector<ComparableCalls> calls_;
    /// By member, sorted.
    std::vector<std::vector<int>> signatures_;
    std::vector<int> failures_;
    RankAlignment result_;
};

}  // namespace

Interval MatchedCollective::time() const {
    std::int64_t start = arrivals.front().time.start_ns;
    std::int64_t end = start;
    for (const Arrival& arrival : arrivals) {
        start = std::min(start, arrival.time.start_ns);
        end = std::max(end, arrival.time.end_ns());
    }
    return {start, end - start};
}

const Arrival* MatchedCollective::arrival_of(int member) const {
    const auto found = std::ranges::lower_bound(arrivals, member, {}, &Arrival::member);
    return found != arrivals.end() && found->member == member ? &*found : nullptr;
}

RankAlignment align_ranks(const std::vector<RankCalls>& members) {
    return members.empty() ? RankAlignment() : RankAligner(members).align();
}

}  // namespace graphstep
