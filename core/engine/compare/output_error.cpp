#include "core/engine/compare/output_error.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

/// A training step has hundreds of gradients, so fewer errors are kept for each of those.
constexpr std::size_t most_kept_of_a_result = 16384;
constexpr std::size_t most_kept_of_state = 256;

using Error = std::pair<double, double>;

/// Keeps the errors that no other beats by being both larger and on a smaller reference.
void keep_frontier(std::vector<Error>& errors) {
    std::ranges::sort(errors, [](const Error& left, const Error& right) {
        return std::pair(right.first, left.second) < std::pair(left.first, right.second);
    });
    double smallest = infinity;
    std::erase_if(errors, [&](const Error& error) {
        return std::exchange(smallest, std::min(smallest, error.second)) <= error.second;
    });
}

std::span<const double> span_of(const at::Tensor& flat) {
    return {flat.const_data_ptr<double>(), static_cast<std::size_t>(flat.numel())};
}

void add_elements(const at::Tensor& expected, const at::Tensor& actual, OutputError& output) {
    const at::Tensor equal = expected.eq(actual).logical_or(expected.isnan().logical_and(actual.isnan()));
    const at::Tensor distances =
        actual.sub(expected).abs().nan_to_num(infinity, infinity).masked_fill(equal, 0).contiguous();
    const at::Tensor magnitudes = expected.abs().nan_to_num(0, 0).contiguous();
    std::vector<Error> errors;
    for (std::size_t index = 0; index < span_of(distances).size(); ++index) {
        if (span_of(distances)[index] > 0) {
            errors.emplace_back(span_of(distances)[index], span_of(magnitudes)[index]);
        }
    }
    if (errors.size() > (output.name.starts_with("output.") ? most_kept_of_a_result : most_kept_of_state)) {
        keep_frontier(errors);
    }
    for (const auto& [distance, magnitude] : errors) {
        output.distances.push_back(distance);
        output.magnitudes.push_back(magnitude);
    }

    std::int64_t worst = std::ranges::max_element(span_of(distances)) - span_of(distances).begin();
    const auto element = [&](const at::Tensor& tensor) {
        return (tensor.is_complex() ? tensor.abs() : tensor).flatten()[worst].item<double>();
    };
    output.worst_left = element(expected);
    output.worst_right = element(actual);
    output.worst_index.resize(expected.dim());
    for (std::int64_t axis = expected.dim() - 1; axis >= 0; worst /= expected.size(axis--)) {
        output.worst_index[axis] = worst % expected.size(axis);
    }
}

}  // namespace

void compare_output(const std::string& name, const at::Tensor& reference, const at::Tensor& value,
                    ValueComparison& values) {
    ++values.compared_outputs;
    const Deviation found = deviation(reference, value);
    if (found.differing_elements == 0) {
        return;
    }
    const DirectDispatch direct;
    OutputError& output = values.outputs.emplace_back(name, std::string(dtype_name(value.scalar_type())),
                                                      reference.numel(), found);
    const at::Tensor expected = widened(reference).cpu();
    const at::Tensor actual = widened(value).cpu();
    if (expected.sizes() == actual.sizes()) {
        add_elements(expected, actual, output);
    } else {
        output.distances = {infinity};
        output.magnitudes = {0};
    }
}

}  // namespace graphstep
