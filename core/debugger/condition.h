#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

/// A statistic of one tensor.
enum class Quantity { nans, infinities, minimum, maximum, magnitude, mean, deviation, error, relative_error };

/// A test of a tensor's figures, such as "nan or abs > 1e4"; or a Python expression, which only an engine can
/// evaluate.
class Condition {
public:
    /// Gives nothing for a figure that cannot be computed.
    using Measure = std::function<std::optional<double>(Quantity)>;

    /// Throws `InputError` with the cause.
    static Condition parse(std::string_view text);

    static Condition of_expression(std::string_view text);

    bool empty() const { return alternatives_.empty() && expression_.empty(); }
    /// Empty unless it is one.
    const std::string& expression() const { return expression_; }
    bool needs_reference() const;
    /// Nothing if the answer rests on a figure that could not be computed.
    std::optional<bool> holds(const Measure& measure) const;

private:
    struct Test {
        Quantity quantity = Quantity::nans;
        bool below = false;
        bool or_equal = false;
        double threshold = 0;
    };
    static Test parse_test(std::string_view text);

    /// It holds if all the tests of any one alternative do.
    std::vector<std::vector<Test>> alternatives_;
    std::string expression_;
};

}  // namespace graphstep
