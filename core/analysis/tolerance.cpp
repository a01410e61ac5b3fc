#include "core/analysis/tolerance.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using Agreement = ValueVerdict::Kind;

/// A kernel that sums thousands of terms can be this many of the dtype's steps from another.
constexpr double steps_of_one_kernel = 100;
/// With few bits, that many steps would excuse anything.
constexpr double most_rounding_of_one_kernel = 0.03;
constexpr double margin_over_measured = 8;
/// How far an error may grow in one op, when no float64 replay of both sides can say more.
constexpr double most_growth = 100;
/// Noise can tip an element over a threshold, such as a ReLU's, but does so to few.
constexpr double most_tipped_share = 0.01;

std::string figure(double value) {
    return fmt::format("{:.2g}", value);
}

std::string figure_above(double value) {
    if (value <= 0 || !std::isfinite(value)) {
        return figure(value);
    }
    const double unit = std::pow(10.0, std::floor(std::log10(value)) - 1);
    return figure((std::floor(value / unit) + 1) * unit);
}

class ValueClassifier {
public:
    ValueClassifier(const ValueComparison& values, const Symbols& symbols, const Run& left,
                    const RunDiff* diff)
        : values_(values), symbols_(symbols), run_(left), diff_(diff) {}

    ValueVerdict classify() const {
        if (values_.exact()) {
            return {Agreement::identical, no_id,
                    fmt::format("{} and {} agree bit for bit.", count_text(values_.compared_ops, "op"),
                                count_text(values_.compared_outputs, "output"))};
        }
        const auto changed = std::ranges::find_if(
            values_.operands, [](const OperandError& operand) { return operand.changed_elements > 0; });
        double largest = 0;
        bool after_noise = false;
        for (const OpError& error : values_.ops) {
            if (changed != values_.operands.end() && changed->op <= error.op) {
                break;
            }
            if (std::string why = why_real(error, largest, after_noise); !why.empty()) {
                return {Agreement::real, error.op, std::move(why)};
            }
            // A result that is all noise must not excuse whatever follows it.
            const bool is_all_noise = error.difference > std::sqrt(epsilon_of(error.dtype)) &&
                                      within_noise(error.difference, error.noise);
            largest = is_all_noise ? largest : std::max(largest, error.difference);
            after_noise |= error.noise > 0;
        }
        if (changed != values_.operands.end()) {
            return {Agreement::real, changed->op,
                    fmt::format(
                        "{} starts out different in {}, by up to {} of its scale. It is first read by {}.",
                        changed->name, count_text(changed->changed_elements, "element"),
                        figure(changed->deviation.relative()), place(changed->op))};
        }
        if (!values_.interruption.empty()) {
            return {Agreement::real, values_.interrupted_op,
                    fmt::format("The comparison stopped: {}.", values_.interruption)};
        }
        for (const OutputError& output : values_.outputs) {
            const bool explained = epsilon_of(output.dtype) == 0
                                       ? largest > 0
                                       : output.deviation.relative() <=
                                             std::max(kernel_allowance(output.dtype), most_growth * largest);
            const bool is_noise = values_.stateless_ops == std::ssize(run_.ops) &&
                                  within_noise(output.deviation.largest, output.noise);
            if (!explained && !is_noise) {
                return {Agreement::real, no_id,
                        fmt::format("{} differs by {} of its scale, and no op's rounding accounts for that.",
                                    output.name, figure(output.deviation.relative()))};
            }
        }
        return {Agreement::rounding, values_.ops.empty() ? no_id : values_.ops.front().op, why_rounding()};
    }

private:
    std::string place(OpId op) const {
        const std::string module = module_path(symbols_, run_, run_.ops[op].call);
        return fmt::format("op {} ({}{})", op, op_name(symbols_, run_.ops[op]),
                           module.empty() ? "" : " in " + module);
    }

    static double lesser_rounding(const OpError& error) {
        return error.right_rounding == not_measured ? error.left_rounding
                                                    : std::min(error.left_rounding, error.right_rounding);
    }

    static std::string yardsticks(const OpError& error) {
        std::string text = epsilon_of(error.dtype) > 0
                               ? fmt::format("{} resolves {}", error.dtype, figure(epsilon_of(error.dtype)))
                               : error.dtype + " does not round";
        if (error.left_rounding != not_measured) {
            text += fmt::format(", a float64 replay differs by {}", figure(error.left_rounding));
        }
        return error.noise == not_measured
                   ? text
                   : text + fmt::format(", and run-to-run noise is {}", figure(error.noise));
    }

    /// "add takes alpha=1, then 2", or nothing.
    std::string changed_constant(OpId op) const {
        const OpId partner =
            diff_ != nullptr && op < std::ssize(diff_->partners) ? diff_->partners[op] : no_id;
        return partner != no_id &&
                       compare_ops(run_, run_.ops[op], diff_->right.run(), diff_->right.op(partner))
                               .constant != no_id
                   ? diff_->describe({Hunk::Kind::constant, {op, op + 1}, {partner, partner + 1}})
                   : "";
    }

    std::string why_real(const OpError& error, double largest_before, bool after_noise) const {
        const double epsilon = epsilon_of(error.dtype);
        const bool stateless = error.op < values_.stateless_ops;
        // Hidden state also makes noise in the leading digits, and spoils the float64 replay.
        const double measured = error.noise <= std::sqrt(epsilon) || (stateless && std::isfinite(error.noise))
                                    ? std::max(lesser_rounding(error), error.noise)
                                    : 0;
        const double allowance = std::max(kernel_allowance(error.dtype), margin_over_measured * measured);
        if (error.inputs_agree && error.difference > allowance) {
            const std::string constant = changed_constant(error.op);
            return fmt::format(
                "{} is given {} its result differs by {} of its scale; {}.", place(error.op),
                constant.empty() ? "the same tensors, yet" : "another constant (" + constant + "), and",
                figure(error.difference), yardsticks(error));
        }
        if (error.exact_difference >
                margin_over_measured * (epsilon + error.left_rounding + error.right_rounding) &&
            error.exact_difference > 0) {
            return fmt::format(
                "{} differs by {} of its scale, and still by {} when both sides are replayed in float64.",
                place(error.op), figure(error.difference), figure(error.exact_difference));
        }
        const bool tipped =
            after_noise && stateless && error.outliers > 0 && error.outliers <= most_tipped_share;
        if (error.exact_difference == not_measured && epsilon > 0 && !tipped &&
            error.difference > std::max(allowance, most_growth * largest_before)) {
            return fmt::format("At {} the difference jumps from {} to {} of the result's scale; {}.",
                               place(error.op), figure(largest_before), figure(error.difference),
                               yardsticks(error));
        }
        return {};
    }

    std::string why_rounding() const {
        if (values_.ops.empty()) {
            return values_.stateless_ops > 0 ? "The outputs differ no more than two replays do."
                                             : "Only the last bits of some values differ.";
        }
        const OpError& first = values_.ops.front();
        std::string text =
            fmt::format("The first difference is {} of the scale at {}{}; {}.", figure(first.difference),
                        place(first.op), first.inputs_agree ? ", whose inputs agree" : "", yardsticks(first));
        const OpError& worst = *std::ranges::max_element(values_.ops, {}, &OpError::difference);
        if (worst.op != first.op) {
            text += fmt::format(" It grows to {} at {}", figure(worst.difference), place(worst.op));
            text += worst.left_rounding == not_measured
                        ? "."
                        : fmt::format(", where the reference is itself {} from its float64 replay.",
                                      figure(worst.left_rounding));
        }
        if (const double exact =
                std::ranges::max(values_.ops, {}, &OpError::exact_difference).exact_difference;
            exact != not_measured) {
            text += exact == 0 ? " Replayed in float64, the two sides are equal."
                               : fmt::format(" Replayed in float64, the two sides differ by at most {}.",
                                             figure(exact));
        }
        return values_.float64_problem.empty()
                   ? text
                   : text + fmt::format(" The float64 replay stopped: {}.", values_.float64_problem);
    }

    const ValueComparison& values_;
    const Symbols& symbols_;
    const Run& run_;
    const RunDiff* diff_;
};

}  // namespace

double epsilon_of(std::string_view dtype) {
    constexpr auto fraction_bits = std::to_array<std::pair<std::string_view, int>>({{"float64", 52},
                                                                                    {"complex128", 52},
                                                                                    {"float32", 23},
                                                                                    {"complex64", 23},
                                                                                    {"float16", 10},
                                                                                    {"complex32", 10},
                                                                                    {"bfloat16", 7},
                                                                                    {"float8_e4m3", 3},
                                                                                    {"float8_e5m2", 2}});
    const auto found = std::ranges::find_if(
        fraction_bits, [&](const auto& entry) { return dtype.starts_with(entry.first); });
    return found == fraction_bits.end() ? 0 : std::ldexp(1.0, -found->second);
}

double kernel_allowance(std::string_view dtype) {
    const double epsilon = epsilon_of(dtype);
    return std::max(std::min(steps_of_one_kernel * epsilon, most_rounding_of_one_kernel), 2 * epsilon);
}

bool within_noise(double difference, double noise) {
    return std::isfinite(noise) && difference <= margin_over_measured * noise;
}

std::string_view name_of(Agreement kind) {
    return std::array{"identical", "rounding", "real"}.at(static_cast<int>(kind));
}

ValueVerdict classify_difference(const ValueComparison& values, const Symbols& symbols, const Run& left,
                                 const RunDiff* diff) {
    ValueVerdict verdict = ValueClassifier(values, symbols, left, diff).classify();
    if (verdict.reason.starts_with("op ")) {
        verdict.reason.front() = 'O';
    }
    return verdict;
}

ToleranceResult apply_tolerance(const OutputError& output, Tolerance tolerance) {
    ToleranceResult result{.counted_all =
                               std::ssize(output.distances) == output.deviation.differing_elements};
    for (std::size_t index = 0; index < output.distances.size(); ++index) {
        const double distance = output.distances[index];
        const double magnitude = output.magnitudes[index];
        result.failing += distance > tolerance.atol + tolerance.rtol * magnitude ? 1 : 0;
        result.smallest_both = std::max(result.smallest_both, distance / (1 + magnitude));
    }
    return result;
}

std::string outcome_text(const OutputError& output, const ToleranceResult& result) {
    return result.failing == 0
               ? "all elements pass"
               : fmt::format("{} of {} fail", result.counted_all ? std::to_string(result.failing) : "some",
                             count_text(output.elements, "element"));
}

std::string worst_element_text(const OutputError& output) {
    return fmt::format("[{}]: {:.8g} against {:.8g}, off by {}", fmt::join(output.worst_index, ", "),
                       output.worst_left, output.worst_right, figure(output.deviation.largest));
}

std::string smallest_tolerance_text(const ToleranceResult& result) {
    return std::isfinite(result.smallest_both) ? "rtol=atol=" + figure_above(result.smallest_both) : "none";
}

std::string tolerance_text(const OutputError& output, Tolerance tolerance) {
    const ToleranceResult result = apply_tolerance(output, tolerance);
    return fmt::format("{} at rtol={:g}, atol={:g}. The worst is {}. The smallest tolerance that passes: {}.",
                       outcome_text(output, result), tolerance.rtol, tolerance.atol,
                       worst_element_text(output), smallest_tolerance_text(result));
}

}  // namespace graphstep
