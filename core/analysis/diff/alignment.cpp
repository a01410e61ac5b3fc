#include "core/analysis/diff/alignment.h"

#include <algorithm>
#include <unordered_map>

namespace graphstep {
namespace {

/// Myers's search costs the square of the edits that it considers at once.
constexpr int most_edits_at_once = 256;

struct Element {
    std::uint64_t key;
    std::int32_t position;
};
using Elements = std::span<const Element>;

struct Occurrences {
    int left = 0;
    int right = 0;
    std::size_t last_right = 0;
};

class Aligner {
public:
    explicit Aligner(std::size_t size) : partners(size, -1) {}

    void align_with_anchors(Elements left, Elements right) {
        trim(left, right);
        std::unordered_map<std::uint64_t, Occurrences> counts = count(left, right);
        std::size_t left_done = 0;
        std::size_t right_done = 0;
        for (const auto& [in_left, in_right] : anchors(left, counts)) {
            align_between(left.subspan(left_done, in_left - left_done),
                          right.subspan(right_done, in_right - right_done));
            pair_up(left[in_left], right[in_right]);
            left_done = in_left + 1;
            right_done = in_right + 1;
        }
        align_between(left.subspan(left_done), right.subspan(right_done));
    }

    std::vector<std::int32_t> partners;

private:
    using Anchor = std::pair<std::size_t, std::size_t>;

    void pair_up(const Element& left, const Element& right) { partners[left.position] = right.position; }

    void trim(Elements& left, Elements& right) {
        for (; !left.empty() && !right.empty() && left.front().key == right.front().key;
             left = left.subspan(1), right = right.subspan(1)) {
            pair_up(left.front(), right.front());
        }
        for (; !left.empty() && !right.empty() && left.back().key == right.back().key;
             left = left.first(left.size() - 1), right = right.first(right.size() - 1)) {
            pair_up(left.back(), right.back());
        }
    }

    static std::unordered_map<std::uint64_t, Occurrences> count(Elements left, Elements right) {
        std::unordered_map<std::uint64_t, Occurrences> counts;
        for (const Element& element : left) {
            ++counts[element.key].left;
        }
        for (std::size_t index = 0; index < right.size(); ++index) {
            Occurrences& seen = counts[right[index].key];
            ++seen.right;
            seen.last_right = index;
        }
        return counts;
    }

    /// The longest ordered series of keys that occur once on each side, as in patience diff.
    static std::vector<Anchor> anchors(Elements left,
                                       std::unordered_map<std::uint64_t, Occurrences>& counts) {
        std::vector<Anchor> candidates;
        std::vector<int> previous;
        std::vector<int> pile_tops;
        for (std::size_t index = 0; index < left.size(); ++index) {
            if (const Occurrences& seen = counts[left[index].key]; seen.left == 1 && seen.right == 1) {
                const auto pile = std::ranges::lower_bound(pile_tops, seen.last_right, {},
                                                           [&](int top) { return candidates[top].second; });
                previous.push_back(pile == pile_tops.begin() ? -1 : *std::prev(pile));
                (pile == pile_tops.end() ? pile_tops.emplace_back() : *pile) =
                    static_cast<int>(candidates.size());
                candidates.emplace_back(index, seen.last_right);
            }
        }
        std::vector<Anchor> series;
        for (int link = pile_tops.empty() ? -1 : pile_tops.back(); link >= 0; link = previous[link]) {
            series.push_back(candidates[link]);
        }
        std::ranges::reverse(series);
        return series;
    }

    void align_between(Elements left, Elements right) {
        trim(left, right);
        if (left.empty() || right.empty()) {
            return;
        }
        // A key that only one side has cannot match, and leaving it out keeps long insertions cheap.
        std::unordered_map<std::uint64_t, Occurrences> counts = count(left, right);
        const auto shared = [&](Elements side) {
            std::vector<Element> kept;
            std::ranges::copy_if(side, std::back_inserter(kept), [&](const Element& element) {
                const Occurrences& seen = counts[element.key];
                return seen.left > 0 && seen.right > 0;
            });
            return kept;
        };
        const std::vector<Element> shared_left = shared(left);
        const std::vector<Element> shared_right = shared(right);
        left = shared_left;
        right = shared_right;
        for (trim(left, right); !left.empty() && !right.empty();) {
            advance(left, right);
        }
    }

    struct Reach {
        int left = -1;
        /// Where its run of matches began, and the diagonal that it came from.
        int start = 0;
        int from = 0;
    };

    /// Follows the edit path that gets furthest, and drops what it has covered from both sides.
    void advance(Elements& left, Elements& right) {
        const auto left_size = static_cast<int>(left.size());
        const auto right_size = static_cast<int>(right.size());
        // By number of edits, then by diagonal: entry d of round e is where left - right == 2d - e.
        std::vector<std::vector<Reach>> rounds;
        int best = 0;
        for (int edits = 0, furthest = -1; edits <= most_edits_at_once && furthest < left_size + right_size;
             ++edits) {
            std::vector<Reach> round(edits + 1);
            furthest = -1;
            for (int entry = 0; entry <= edits; ++entry) {
                const int diagonal = 2 * entry - edits;
                Reach reach{edits == 0 ? 0 : -1};
                if (const int x = entry < edits ? rounds.back()[entry].left : -1;
                    x >= 0 && x - diagonal <= right_size) {
                    reach = {x, x, entry};
                }
                if (const int x = entry > 0 ? rounds.back()[entry - 1].left : -1;
                    x >= 0 && x < left_size && x + 1 > reach.left) {
                    reach = {x + 1, x + 1, entry - 1};
                }
                while (reach.left >= 0 && reach.left < left_size && reach.left - diagonal < right_size &&
                       left[reach.left].key == right[reach.left - diagonal].key) {
                    ++reach.left;
                }
                if (reach.left >= 0 && 2 * reach.left - diagonal > furthest) {
                    furthest = 2 * reach.left - diagonal;
                    best = entry;
                }
                round[entry] = reach;
            }
            rounds.push_back(std::move(round));
        }
        const int last = static_cast<int>(rounds.size()) - 1;
        for (int edits = last, entry = best; edits >= 0; entry = rounds[edits--][entry].from) {
            for (int x = rounds[edits][entry].start; x < rounds[edits][entry].left; ++x) {
                pair_up(left[x], right[x - (2 * entry - edits)]);
            }
        }
        right = right.subspan(rounds[last][best].left - (2 * best - last));
        left = left.subspan(rounds[last][best].left);
    }
};

std::vector<Element> numbered(std::span<const std::uint64_t> keys) {
    std::vector<Element> elements;
    elements.reserve(keys.size());
    for (const std::uint64_t key : keys) {
        elements.push_back({key, static_cast<std::int32_t>(elements.size())});
    }
    return elements;
}

}  // namespace

std::vector<std::int32_t> align(std::span<const std::uint64_t> left, std::span<const std::uint64_t> right) {
    Aligner aligner(left.size());
    aligner.align_with_anchors(numbered(left), numbered(right));
    return std::move(aligner.partners);
}

}  // namespace graphstep
