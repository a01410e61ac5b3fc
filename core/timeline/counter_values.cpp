#include "core/timeline/counter_values.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr std::size_t values_in_a_block = 256;

}  // namespace

CounterValues::CounterValues(std::vector<double> values) : values_(std::move(values)) {
    for (std::size_t first = 0; first + values_in_a_block <= values_.size(); first += values_in_a_block) {
        const auto [lowest, highest] =
            std::ranges::minmax(std::span(values_).subspan(first, values_in_a_block));
        blocks_.push_back({lowest, highest});
    }
}

CounterValues::Extremes CounterValues::extremes(std::size_t first, std::size_t end) const {
    Extremes found{values_[first], values_[first]};
    while (first < end) {
        const bool is_block = first % values_in_a_block == 0 && first + values_in_a_block <= end;
        const Extremes part =
            is_block ? blocks_[first / values_in_a_block] : Extremes{values_[first], values_[first]};
        found = {std::min(found.lowest, part.lowest), std::max(found.highest, part.highest)};
        first += is_block ? values_in_a_block : 1;
    }
    return found;
}

std::string counter_text(double value) {
    return std::abs(value) < 1e15 && value == std::floor(value)
               ? grouped_digits(static_cast<std::int64_t>(value))
               : fmt::format("{:.6g}", value);
}

}  // namespace graphstep
