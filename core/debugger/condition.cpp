#include "core/debugger/condition.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

using Spelling = std::pair<std::string_view, Quantity>;

constexpr auto quantity_spellings = std::to_array<Spelling>({
    {"nan", Quantity::nans},
    {"isnan", Quantity::nans},
    {"inf", Quantity::infinities},
    {"isinf", Quantity::infinities},
    {"min", Quantity::minimum},
    {"max", Quantity::maximum},
    {"abs", Quantity::magnitude},
    {"max_abs", Quantity::magnitude},
    {"mean", Quantity::mean},
    {"std", Quantity::deviation},
    {"error", Quantity::error},
    {"max_abs_err", Quantity::error},
    {"rel_error", Quantity::relative_error},
});

}  // namespace

Condition::Test Condition::parse_test(std::string_view text) {
    const std::size_t relation = text.find_first_of("<>");
    const std::string_view name = trimmed(text.substr(0, relation));
    const auto* const known = std::ranges::find(quantity_spellings, name, &Spelling::first);
    if (known == quantity_spellings.end()) {
        throw InputError(
            "{}; use nan, inf, or one of abs, min, max, mean, std, error and rel_error "
            "with < or > and a number",
            text.empty() ? "a condition is missing" : fmt::format("'{}' is no condition", text));
    }
    if (relation == std::string_view::npos) {
        if (known->second != Quantity::nans && known->second != Quantity::infinities) {
            throw InputError("{0} needs a limit, as in {0} > 100", name);
        }
        return {known->second};
    }
    const bool or_equal = text.substr(relation + 1).starts_with('=');
    const std::string_view limit = trimmed(text.substr(relation + (or_equal ? 2 : 1)));
    const std::optional<double> threshold = parse_real(limit);
    if (!threshold || std::isnan(*threshold)) {
        throw InputError("{} must be compared with a number, not '{}'", name, limit);
    }
    return {known->second, text[relation] == '<', or_equal, *threshold};
}

Condition Condition::parse(std::string_view text) {
    Condition condition;
    const std::string lower = lowercase(std::string(text));
    for (const std::string_view alternative : split(lower, " or ")) {
        std::ranges::transform(split(alternative, " and "),
                               std::back_inserter(condition.alternatives_.emplace_back()), parse_test);
    }
    return condition;
}

Condition Condition::of_expression(std::string_view text) {
    Condition condition;
    condition.expression_ = trimmed(text);
    return condition;
}

bool Condition::needs_reference() const {
    return std::ranges::any_of(alternatives_, [](const std::vector<Test>& tests) {
        return std::ranges::any_of(tests, [](const Test& test) { return test.quantity >= Quantity::error; });
    });
}

std::optional<bool> Condition::holds(const Measure& measure) const {
    bool undecided = false;
    for (const std::vector<Test>& tests : alternatives_) {
        bool unknown = false;
        const bool possible = std::ranges::all_of(tests, [&](const Test& test) {
            const std::optional<double> value = measure(test.quantity);
            unknown = unknown || !value;
            return !value || (test.or_equal && *value == test.threshold) ||
                   (test.below ? *value < test.threshold : *value > test.threshold);
        });
        if (possible && !unknown) {
            return true;
        }
        undecided = undecided || possible;
    }
    return undecided ? std::nullopt : std::optional(false);
}

}  // namespace graphstep
