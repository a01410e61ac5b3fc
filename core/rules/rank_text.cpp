#include "core/rules/rank_text.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr std::size_t most_named_tensors = 4;

std::string tensors_text(const std::vector<std::string>& tensors) {
    if (tensors.size() > 1 && std::ranges::count(tensors, tensors.front()) == std::ssize(tensors)) {
        return fmt::format("{} times {}", tensors.size(), tensors.front());
    }
    std::vector<std::string> named = tensors;
    if (named.size() > most_named_tensors) {
        named.resize(most_named_tensors);
        named.push_back(fmt::format("{} more", tensors.size() - most_named_tensors));
    }
    return series_text(named);
}

}  // namespace

std::string ranks_text(const std::vector<std::int64_t>& ranks) {
    std::vector<std::string> spans;
    for (std::size_t first = 0; first < ranks.size();) {
        std::size_t last = first;
        while (last + 1 < ranks.size() && ranks[last + 1] - 1 == ranks[last]) {
            ++last;
        }
        last = last - first < 2 ? first : last;
        spans.push_back(last == first ? std::to_string(ranks[first])
                                      : fmt::format("{} to {}", ranks[first], ranks[last]));
        first = last + 1;
    }
    return (ranks.size() == 1 ? "rank " : "ranks ") + series_text(spans);
}

std::string collective_text(const CollectiveSite& site) {
    const bool flows_out = site.kind == "send" || site.kind == "reduce" || site.kind == "gather";
    return site.kind + (site.reduction.empty() ? "" : " (" + site.reduction + ")") +
           (site.tensors.empty() ? "" : " of " + tensors_text(site.tensors)) +
           (site.peer == no_id ? "" : fmt::format(" {} rank {}", flows_out ? "to" : "from", site.peer));
}

std::string ending_text(const RankEnding& ending) {
    if (ending.kind == "signal") {
        return fmt::format("was ended by signal {} ({})", ending.signal, ::strsignal(ending.signal));
    }
    return ending.kind == "exit"        ? "left the job"
           : ending.kind == "exception" ? "raised an exception"
           : ending.kind == "stopped"   ? "was still running"
                                        : "was killed";
}

std::string location_text(const RankLog& log, bool waits) {
    const std::string last = log.calls.empty() ? "no collective"
                                               : fmt::format("last op {}, its collective {}",
                                                             collective_text(log.sites[log.calls.back()]),
                                                             grouped_digits(std::ssize(log.calls)));
    const Frame* place = log.was_stopped() && log.is_paused() ? user_frame(log.pause.stack) : nullptr;
    return fmt::format("{}; {}{}", last, waits ? "was waiting" : ending_text(log.ending),
                       place != nullptr ? " at " + place->short_location() : "");
}

std::vector<Frame> last_call_stack(const RankLog& log) {
    return log.calls.empty() ? std::vector<Frame>() : log.stacks[log.sites[log.calls.back()].stack];
}

Consequence at_place(const std::vector<Frame>& stack, std::string message) {
    const Frame* place = user_frame(stack);
    return {std::move(message), place != nullptr ? place->file : "", place != nullptr ? place->line : 0};
}

void RanksByText::add(int rank, const std::string& text, const std::vector<Frame>& stack) {
    const auto known = std::ranges::find_if(entries, [&](const Entry& entry) {
        return at_place(entry.stack, entry.text) == at_place(stack, text);
    });
    (known != entries.end() ? *known : entries.emplace_back(text, stack)).ranks.push_back(rank);
}

const RanksByText::Entry& RanksByText::rarest() const {
    return *std::ranges::min_element(entries | std::views::reverse, {},
                                     [](const Entry& entry) { return entry.ranks.size(); });
}

}  // namespace graphstep
