#include "core/timeline/ranks/clock_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace graphstep {
namespace {

constexpr std::size_t most_scored_calls = 48;
constexpr int calls_before_giving_up = 6;
/// Calls at each end of a rank, and between them, that are tried against every call that is like them.
constexpr std::size_t pivots_a_place = 3;
constexpr std::size_t fewest_to_trim = 6;
constexpr double timer_grain_ns = 1000;
constexpr std::int64_t overlap_slack_ns = 10'000;
/// Qualities are logarithms, so this is a factor of e in how closely the ends agree.
constexpr double clearly_better = 1;
/// A fit on few calls counts as if this many more had missed.
constexpr double doubt = 3;

/// The middle of the closest half. Pairs from different groups that look alike would drag a median away.
std::optional<ClockFit> fit_of(std::vector<std::int64_t> offsets) {
    if (offsets.empty()) {
        return std::nullopt;
    }
    std::ranges::sort(offsets);
    const std::size_t size = offsets.size() < fewest_to_trim ? offsets.size() : (offsets.size() + 1) / 2;
    std::size_t first = 0;
    for (std::size_t at = 1; at + size <= offsets.size(); ++at) {
        first =
            offsets[at + size - 1] - offsets[at] < offsets[first + size - 1] - offsets[first] ? at : first;
    }
    const std::int64_t offset = std::midpoint(offsets[first + (size - 1) / 2], offsets[first + size / 2]);
    std::ranges::transform(offsets, offsets.begin(),
                           [&](std::int64_t one) { return std::abs(one - offset); });
    std::ranges::sort(offsets);
    return ClockFit{offset, offsets[(offsets.size() - 1) / 2]};
}

/// One rank's calls, of the signatures that both ranks have.
class CallIndex {
public:
    CallIndex(std::span<const ComparableCall> own, std::span<const ComparableCall> theirs) {
        for (const ComparableCall& call : theirs) {
            alike_.try_emplace(call.signature);
        }
        for (const ComparableCall& call : own) {
            if (const auto found = alike_.find(call.signature); found != alike_.end()) {
                found->second.push_back(call.time);
                calls.push_back(call);
            }
        }
    }

    std::span<const Interval> alike(int signature) const { return alike_.at(signature); }
    std::int64_t first_ns() const { return calls.front().time.start_ns; }
    std::int64_t last_ns() const { return calls.back().time.end_ns(); }

    Interval nearest(int signature, std::int64_t end_ns) const {
        const std::span<const Interval> times = alike(signature);
        const auto after = std::ranges::lower_bound(times, end_ns, {}, &Interval::end_ns);
        return after == times.end() ||
                       (after != times.begin() && end_ns - after[-1].end_ns() < after->end_ns() - end_ns)
                   ? after[-1]
                   : *after;
    }

    /// From the call that ends then, to the next one that is like it.
    std::int64_t room_around(int signature, std::int64_t end_ns) const {
        const std::span<const Interval> times = alike(signature);
        const auto at = std::ranges::lower_bound(times, end_ns, {}, &Interval::end_ns);
        const std::int64_t all = std::max<std::int64_t>(last_ns() - first_ns(), 1);
        return std::min(at == times.begin() ? all : end_ns - at[-1].end_ns(),
                        at + 1 == times.end() ? all : at[1].end_ns() - end_ns);
    }

    /// However two recordings overlap, an end of one lies inside the other.
    std::vector<ComparableCall> pivots() const {
        std::vector<ComparableCall> chosen;
        const std::size_t stride = std::max<std::size_t>(calls.size() / (pivots_a_place + 1), 1);
        for (std::size_t index = 0; index < calls.size(); ++index) {
            if (index < pivots_a_place || index + pivots_a_place >= calls.size() || index % stride == 0) {
                chosen.push_back(calls[index]);
            }
        }
        return chosen;
    }

    std::vector<ComparableCall> calls;

private:
    std::unordered_map<int, std::vector<Interval>> alike_;
};

/// What follows from taking two calls for parts of one collective.
struct Guess {
    std::int64_t offset_ns = 0;
    /// An offset this near pairs the same two calls.
    std::int64_t reach_ns = 0;
    /// How many more calls could have a partner.
    int tested = 0;
    /// Their mean of log(how far apart ends would be by chance / how far they are).
    double quality = 0;

    double score() const { return quality * tested / (tested + doubt); }
    std::int64_t distance_to(const Guess& other) const { return std::abs(offset_ns - other.offset_ns); }
    bool is_same_as(const Guess& other) const {
        return distance_to(other) <= std::max(reach_ns, other.reach_ns);
    }
};

class ClockFitter {
public:
    ClockFitter(std::span<const ComparableCall> reference, std::span<const ComparableCall> other)
        : reference_(reference, other), other_(other, reference) {}

    std::optional<ClockFit> fit(std::span<const std::int64_t> hints) const {
        if (other_.calls.empty()) {
            return std::nullopt;
        }
        if (const std::optional<ClockFit> exact = fit_by_numbers()) {
            return exact;
        }
        if (const std::optional<Guess> chosen = choose(guesses(), hints)) {
            return refined(chosen->offset_ns);
        }
        for (const std::int64_t hint : hints) {
            if (const std::size_t pairs = offsets_of_pairs(hint).size();
                pairs > 0 && 2 * pairs >= shared_stretch(hint).size()) {
                return refined(hint);
            }
        }
        return std::nullopt;
    }

private:
    std::optional<ClockFit> fit_by_numbers() const {
        std::vector<std::int64_t> together;
        std::vector<std::int64_t> rooted;
        for (const ComparableCall& call : other_.calls) {
            if (call.is_numbered) {
                (call.has_root ? rooted : together)
                    .push_back(reference_.alike(call.signature).front().end_ns() - call.time.end_ns());
            }
        }
        return fit_of(together.empty() ? rooted : together);
    }

    /// The other rank's calls that fall into the time that the reference recorded.
    std::span<const ComparableCall> shared_stretch(std::int64_t offset) const {
        const std::int64_t margin =
            (reference_.last_ns() - reference_.first_ns()) / (4 * std::ssize(reference_.calls));
        const auto end_of = [&](const ComparableCall& call) { return call.time.end_ns() + offset; };
        return {std::ranges::lower_bound(other_.calls, reference_.first_ns() - margin, {}, end_of),
                std::ranges::upper_bound(other_.calls, reference_.last_ns() + margin, {}, end_of)};
    }

    /// Nothing if its first few calls fall short of `hopeless`.
    std::optional<Guess> guess_from(int signature, std::int64_t reference_end, std::int64_t other_end,
                                    double hopeless) const {
        Guess guess{reference_end - other_end, std::min(reference_.room_around(signature, reference_end),
                                                        other_.room_around(signature, other_end)) /
                                                   2};
        const std::span<const ComparableCall> calls = shared_stretch(guess.offset_ns);
        const std::size_t scored = std::min(calls.size(), most_scored_calls);
        const auto recorded = static_cast<double>(reference_.last_ns() - reference_.first_ns());
        for (std::size_t step = 0; step < scored; ++step) {
            const ComparableCall& call = calls[step * calls.size() / scored];
            if (call.signature == signature && call.time.end_ns() == other_end) {
                continue;
            }
            const std::int64_t end = call.time.end_ns() + guess.offset_ns;
            const auto apart =
                static_cast<double>(std::abs(reference_.nearest(call.signature, end).end_ns() - end));
            const double by_chance =
                recorded / static_cast<double>(4 * reference_.alike(call.signature).size());
            guess.quality += std::log(std::max(by_chance / (apart + timer_grain_ns), 1.0));
            ++guess.tested;
            if (guess.tested == calls_before_giving_up && guess.quality < hopeless * guess.tested) {
                return std::nullopt;
            }
        }
        guess.quality /= std::max(guess.tested, 1);
        return guess;
    }

    std::vector<Guess> guesses() const {
        std::vector<Guess> all;
        double best_score = 0;
        const auto try_pair = [&](int signature, Interval reference, Interval other) {
            if (const std::optional<Guess> guess = guess_from(signature, reference.end_ns(), other.end_ns(),
                                                              best_score - 2 * clearly_better)) {
                all.push_back(*guess);
                best_score = std::max(best_score, guess->score());
            }
        };
        for (const ComparableCall& pivot : other_.pivots()) {
            for (const Interval time : reference_.alike(pivot.signature)) {
                try_pair(pivot.signature, time, pivot.time);
            }
        }
        for (const ComparableCall& pivot : reference_.pivots()) {
            for (const Interval time : other_.alike(pivot.signature)) {
                try_pair(pivot.signature, pivot.time, time);
            }
        }
        return all;
    }

    /// Steps repeat, so an offset that is wrong by whole steps can fit as well as the true one. A hint then
    /// decides, if it points at one of them.
    static std::optional<Guess> choose(std::vector<Guess> all, std::span<const std::int64_t> hints) {
        std::ranges::stable_sort(all, std::greater(), &Guess::score);
        const Guess best = all.front();
        if (best.score() < clearly_better) {
            return std::nullopt;
        }
        std::erase_if(all, [&](const Guess& guess) {
            return guess.tested == 0 || guess.quality < best.quality - clearly_better;
        });
        if (std::ranges::none_of(all, [&](const Guess& guess) {
                return !guess.is_same_as(best) && 3 * guess.tested >= best.tested;
            })) {
            return best;
        }
        for (const std::int64_t hint : hints) {
            const auto error_of = [&](const Guess& guess) { return std::abs(guess.offset_ns - hint); };
            const Guess nearest = std::ranges::min(all, {}, error_of);
            const auto is_nearest = [&](const Guess& guess) { return guess.is_same_as(nearest); };
            if (std::ranges::all_of(all, [&](const Guess& guess) {
                    return is_nearest(guess) || guess.distance_to(nearest) > 2 * error_of(nearest);
                })) {
                return *std::ranges::find_if(all, is_nearest);
            }
        }
        return std::nullopt;
    }

    /// Of calls that are each other's nearest, and under way at the same time.
    std::vector<std::int64_t> offsets_of_pairs(std::int64_t offset) const {
        std::vector<std::int64_t> offsets;
        for (const ComparableCall& call : other_.calls) {
            const Interval partner = reference_.nearest(call.signature, call.time.end_ns() + offset);
            if (other_.nearest(call.signature, partner.end_ns() - offset) == call.time &&
                run_together(partner, {call.time.start_ns + offset, call.time.duration_ns},
                             overlap_slack_ns)) {
                offsets.push_back(partner.end_ns() - call.time.end_ns());
            }
        }
        return offsets;
    }

    std::optional<ClockFit> refined(std::int64_t offset) const {
        const std::optional<ClockFit> first = fit_of(offsets_of_pairs(offset));
        const std::optional<ClockFit> second = first ? fit_of(offsets_of_pairs(first->offset_ns)) : first;
        return second ? second : first;
    }

    CallIndex reference_;
    CallIndex other_;
};

}  // namespace

std::optional<ClockFit> fit_clock(std::span<const ComparableCall> reference,
                                  std::span<const ComparableCall> other,
                                  std::span<const std::int64_t> hints) {
    return ClockFitter(reference, other).fit(hints);
}

}  // namespace graphstep
