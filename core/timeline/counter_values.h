#pragma once

#include <string>
#include <vector>

namespace graphstep {

/// A counter's values in time order. It finds the extremes of a long stretch without visiting each.
class CounterValues {
public:
    struct Extremes {
        double lowest = 0;
        double highest = 0;
    };

    CounterValues() = default;
    explicit CounterValues(std::vector<double> values);

    double operator[](std::size_t index) const { return values_[index]; }
    /// From `first` up to but excluding `end`, which must be larger.
    Extremes extremes(std::size_t first, std::size_t end) const;
    Extremes extremes() const { return extremes(0, values_.size()); }

private:
    std::vector<double> values_;
    std::vector<Extremes> blocks_;
};

/// "1,204", "0.25"
std::string counter_text(double value);

}  // namespace graphstep
