#include "core/rules/disagreements.h"

#include <algorithm>
#include <map>

namespace graphstep {
namespace {

using RankSide = Disagreement::Side;

/// The calls that must pair up: a group's collectives, or the messages of one tag from one rank to another.
struct Channel {
    std::vector<std::int64_t> ranks;
    /// By rank, positions in its `calls`.
    std::map<std::int64_t, std::vector<std::int64_t>> calls;
};
using ChannelKey = std::tuple<std::string, std::vector<std::int64_t>, std::string>;

std::map<ChannelKey, Channel> sort_into_channels(std::span<const RankLog> logs) {
    // A receive from any rank could answer any send.
    const bool messages_pair_up = std::ranges::none_of(logs, [](const RankLog& log) {
        return std::ranges::any_of(
            log.sites, [](const CollectiveSite& site) { return site.kind == "recv" && site.peer == no_id; });
    });
    std::map<ChannelKey, Channel> channels;
    for (const RankLog& log : logs) {
        const int rank = log.member.rank;
        std::vector<std::vector<std::int64_t>*> by_site;
        for (const CollectiveSite& site : log.sites) {
            const std::vector<std::int64_t> ranks =
                site.kind == "send"   ? std::vector<std::int64_t>{rank, site.peer}
                : site.kind == "recv" ? std::vector<std::int64_t>{site.peer, rank}
                                      : site.ranks;
            Channel& channel = channels[{site.group, ranks, site.tag}];
            channel.ranks = ranks;
            by_site.push_back(site.is_point_to_point() && !messages_pair_up ? nullptr : &channel.calls[rank]);
        }
        for (std::int64_t call = 0; call < std::ssize(log.calls); ++call) {
            if (std::vector<std::int64_t>* calls = by_site[log.calls[call]]) {
                calls->push_back(call);
            }
        }
    }
    return channels;
}

bool agree(const CollectiveSite& left, const CollectiveSite& right) {
    return left.tensors == right.tensors &&
           (left.is_point_to_point() || std::tie(left.kind, left.reduction, left.peer) ==
                                            std::tie(right.kind, right.reduction, right.peer));
}

bool same_line(const RankSide& left, const RankSide& right) {
    const Frame* one = user_frame(left.log->stacks[left.site->stack]);
    const Frame* other = user_frame(right.log->stacks[right.site->stack]);
    return one == nullptr || other == nullptr ||
           (one->line == other->line && one->function == other->function);
}

std::optional<Disagreement> first_disagreement(Channel& channel, std::span<const RankLog> logs) {
    std::vector<std::pair<const RankLog*, const std::vector<std::int64_t>*>> members;
    for (const RankLog& log : logs) {
        if (std::ranges::count(channel.ranks, log.member.rank) > 0) {
            members.emplace_back(&log, &channel.calls[log.member.rank]);
        }
    }
    for (Disagreement found;; ++found.position) {
        found.sides.clear();
        const RankSide* first = nullptr;
        bool all_came = true;
        bool one_line = true;
        found.sides.reserve(members.size());
        for (const auto& [log, calls] : members) {
            const std::int64_t call = found.position < std::ssize(*calls) ? (*calls)[found.position] : no_id;
            const RankSide& side =
                found.sides.emplace_back(log, call == no_id ? nullptr : &log->sites[log->calls[call]], call);
            all_came = all_came && side.site != nullptr;
            if (side.site != nullptr) {
                first = first != nullptr ? first : &side;
                found.conflicts = found.conflicts || !agree(*first->site, *side.site);
                one_line = one_line && (side.site->is_point_to_point() || !found.ran_uncaptured.empty() ||
                                        same_line(*first, side));
            }
        }
        if (first == nullptr || found.conflicts || !all_came) {
            return first == nullptr ? std::nullopt : std::optional(found);
        }
        if (!one_line) {
            found.ran_uncaptured = found.sides;
        }
    }
}

}  // namespace

std::vector<Disagreement> find_disagreements(std::span<const RankLog> logs) {
    std::vector<Disagreement> all;
    for (auto& [key, channel] : sort_into_channels(logs)) {
        if (std::optional<Disagreement> found = first_disagreement(channel, logs)) {
            all.push_back(std::move(*found));
        }
    }
    std::ranges::stable_sort(all, {}, [](const Disagreement& found) {
        return std::pair(!found.conflicts, std::ranges::max(found.sides, {}, &RankSide::call).call);
    });
    return all;
}

}  // namespace graphstep
