#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "core/trace/ids.h"

// How the values of two executions compare: the model and its replay, or two captures.
// "Left" is the reference. A relative figure is a fraction of the reference tensor's largest magnitude.
namespace graphstep {

inline constexpr double not_measured = -1;

/// How far a tensor is from its reference.
struct Deviation {
    std::int64_t differing_elements = 0;
    double largest = 0;
    /// The largest finite magnitude in the reference.
    double scale = 0;

    double relative() const {
        if (differing_elements == 0) {
            return 0;
        }
        return scale > 0 ? largest / scale : std::numeric_limits<double>::infinity();
    }
    bool operator==(const Deviation&) const = default;
};

/// Relative figures for the first result of an op.
struct OpError {
    OpId op = no_id;
    /// The coarser of the two sides' dtypes.
    std::string dtype;
    /// Whether both sides gave the op the same bits.
    bool inputs_agree = false;
    double difference = 0;
    /// The largest between two replays of the left side.
    double noise = not_measured;
    /// Between each side and its own replay in float64.
    double left_rounding = not_measured;
    double right_rounding = not_measured;
    /// Between the two replays in float64.
    double exact_difference = not_measured;
    /// What the figures above are fractions of.
    double scale = 1;
    /// The share of the elements that differ in their leading digits.
    double outliers = 0;
    bool operator==(const OpError&) const = default;
};

/// A weight, buffer or constant that the two sides start with different values of.
struct OperandError {
    std::string name;
    /// The first op that reads it.
    OpId op = no_id;
    Deviation deviation;
    /// How many elements differ by more than their last bits.
    std::int64_t changed_elements = 0;
    bool operator==(const OperandError&) const = default;
};

/// An output that differs.
struct OutputError {
    std::string name;
    std::string dtype;
    std::int64_t elements = 0;
    Deviation deviation;
    std::vector<std::int64_t> worst_index;
    double worst_left = 0;
    double worst_right = 0;
    /// For differing elements, the distance and the reference's magnitude. If there are many, only those
    /// are kept that could be the first to fail some tolerance.
    std::vector<double> distances;
    std::vector<double> magnitudes;
    /// The largest difference in an element that was seen between runs which do the same. Not a fraction.
    double noise = not_measured;
    bool operator==(const OutputError&) const = default;
};

struct ValueComparison {
    int compared_ops = 0;
    int compared_outputs = 0;
    /// In order, from the first op that differs.
    std::vector<OpError> ops;
    std::vector<OperandError> operands;
    std::vector<OutputError> outputs;
    /// Why the comparison did not reach the end, if so.
    std::string interruption;
    OpId interrupted_op = no_id;
    /// Why the float64 replay did not, if it was tried.
    std::string float64_problem;
    /// How many ops from the first are known to keep no hidden state, so that their noise is rounding however
    /// large it is. It is looked into only if there is noise.
    OpId stateless_ops = 0;

    bool exact() const { return ops.empty() && operands.empty() && outputs.empty() && interruption.empty(); }
    bool operator==(const ValueComparison&) const = default;
};

}  // namespace graphstep
