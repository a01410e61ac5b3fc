#pragma once

#include <string>
#include <string_view>

#include "core/analysis/diff/run_diff.h"
#include "core/trace/capture.h"

// Tells rounding from a real difference. docs/tolerance.md gives the reasoning.
namespace graphstep {

/// The gap between 1 and the next number; 0 for a dtype that does not round.
double epsilon_of(std::string_view dtype);
/// The relative error that one kernel can put down to rounding.
double kernel_allowance(std::string_view dtype);

/// Whether the difference is no larger than was seen between repeats of the same replay.
bool within_noise(double difference, double noise);

struct ValueVerdict {
    enum class Kind { identical, rounding, real };
    Kind kind = Kind::identical;
    /// Where a real difference begins or, for rounding, the first op that differs. An op of the left run.
    OpId op = no_id;
    /// A few sentences with the figures that it rests on.
    std::string reason;
};

std::string_view name_of(ValueVerdict::Kind kind);
/// With the `diff` of the two runs, it can name a constant that explains the difference.
ValueVerdict classify_difference(const ValueComparison& values, const Symbols& symbols, const Run& left,
                                 const RunDiff* diff = nullptr);

/// As in torch.allclose: an element passes if |right - left| <= atol + rtol * |left|.
struct Tolerance {
    double rtol = 1e-5;
    double atol = 1e-5;
};

struct ToleranceResult {
    std::int64_t failing = 0;
    /// False if more may fail than were counted. Whether any fail is always exact.
    bool counted_all = true;
    /// The smallest tolerance that passes, if it is used as both rtol and atol.
    double smallest_both = 0;
};

ToleranceResult apply_tolerance(const OutputError& output, Tolerance tolerance);
/// "296 of 320 elements fail"
std::string outcome_text(const OutputError& output, const ToleranceResult& result);
std::string worst_element_text(const OutputError& output);
/// The smallest tolerance that passes, rounded up so that the printed value passes too.
std::string smallest_tolerance_text(const ToleranceResult& result);
/// One paragraph with the outcome, the worst element and the smallest tolerance that passes.
std::string tolerance_text(const OutputError& output, Tolerance tolerance);

}  // namespace graphstep
