#include "core/trace/kept_replay.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {

bool OutputFigures::has_infinity() const {
    return std::isinf(minimum) || std::isinf(maximum);
}

bool OutputFigures::operator==(const OutputFigures& other) const {
    const auto same = [](double left, double right) {
        return left == right || (std::isnan(left) && std::isnan(right));
    };
    return same(minimum, other.minimum) && same(maximum, other.maximum) && nans == other.nans;
}

std::string figures_text(const OutputFigures& figures) {
    return figures.nans > 0              ? count_text(figures.nans, "NaN")
           : std::isnan(figures.minimum) ? "no NaN"
           : figures.minimum == figures.maximum
               ? fmt::format("{:.6g}", figures.minimum)
               : fmt::format("from {:.4g} to {:.4g}", figures.minimum, figures.maximum);
}

std::vector<Port> plotted_outputs(const Run& run) {
    constexpr std::size_t most_plotted = 8;
    std::vector<Port> plotted;
    for (const Port& port : run.outputs) {
        if (plotted.size() < most_plotted && (port.name.starts_with("output.") ||
                                              run.storage_of(port.tensor).origin == StorageOrigin::input)) {
            plotted.push_back(port);
        }
    }
    return plotted;
}

std::string_view reason_text(KeptReplay::Reason reason) {
    return std::array{"a new NaN or infinity", "has a finding", "requested", "the last"}.at(
        static_cast<int>(reason));
}

ReplaySelection::ReplaySelection(std::string_view text) {
    text = trimmed(text);
    is_none_ = text == "none";
    if (text == "all") {
        ranges_.emplace_back(1, std::numeric_limits<std::int64_t>::max());
    } else if (!is_none_ && !text.empty()) {
        for (const std::string_view item : split(text, ",")) {
            const std::vector<std::string_view> ends = split(item, "-");
            const std::int64_t first = parse_integer(ends.front()).value_or(0);
            const std::int64_t last = parse_integer(ends.back()).value_or(0);
            if (ends.size() > 2 || first < 1 || last < first) {
                throw InputError(
                    "--keep-replays takes numbers from 1 and ranges, as in 7,100-110, or all, or none; "
                    "\"{}\" "
                    "is not one of those",
                    item);
            }
            ranges_.emplace_back(first, last);
        }
    }
}

bool ReplaySelection::names(std::int64_t replay) const {
    return std::ranges::any_of(
        ranges_, [&](const auto& range) { return range.first <= replay && replay <= range.second; });
}

}  // namespace graphstep
