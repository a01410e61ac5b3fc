#include "core/engine/debug/what_if.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>

#include "core/analysis/dependencies.h"
#include "core/analysis/slice.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/debugger/lineage.h"
#include "core/engine/inspect/elements.h"
#include "core/engine/values/array_files.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

/// As Python writes them: "1", "-2.5e3", "nan", "True", "1+2j".
c10::Scalar parse_number(std::string_view text) {
    const std::string lower = lowercase(std::string(text));
    if (lower == "true" || lower == "false") {
        return std::int64_t{lower == "true" ? 1 : 0};
    }
    if (const std::optional<std::int64_t> whole = parse_integer(lower)) {
        return *whole;
    }
    if (const std::optional<double> real = parse_real(lower)) {
        return *real;
    }
    for (std::size_t cut = 0; lower.ends_with('j') && cut < lower.size();
         cut = lower.find_first_of("+-", cut + 1)) {
        const std::optional<double> real = cut == 0 ? 0 : parse_real(lower.substr(0, cut));
        const std::optional<double> imaginary = parse_real(lower.substr(cut, lower.size() - cut - 1));
        if (real && imaginary) {
            return c10::complex<double>(*real, *imaginary);
        }
    }
    throw InputError(
        "'{}' is not a number, a list of numbers, a .npy or .safetensors file, or the word reference", text);
}

/// Brackets only group, so the numbers come as one axis.
at::Tensor parse_numbers(std::string text) {
    std::erase_if(text, [](char character) {
        return std::string_view("[]() ").find(character) != std::string_view::npos;
    });
    std::vector<c10::Scalar> numbers;
    c10::ScalarType dtype = c10::kLong;
    for (const std::string_view item : split(text, ",")) {
        dtype = c10::promoteTypes(dtype, numbers.emplace_back(parse_number(item)).type());
    }
    at::Tensor values = at::detail::empty_cpu({std::ssize(numbers)}, dtype);
    for (std::int64_t index = 0; index < std::ssize(numbers); ++index) {
        values[index].fill_(numbers[index]);
    }
    return values;
}

at::Tensor values_named_by(const Edit& edit, const std::function<at::Tensor()>& reference_values,
                           const std::function<at::Tensor()>& expression_values) {
    const std::string text(trimmed(edit.value));
    const std::string lower = lowercase(text);
    if (lower == "reference") {
        return reference_values();
    }
    if (!lower.ends_with(".npy") && !lower.ends_with(".safetensors")) {
        try {
            const DirectDispatch direct;
            return parse_numbers(text);
        } catch (const InputError&) {
            if (edit.op == no_id || text.empty()) {
                throw;
            }
        }
        return expression_values();
    }
    const TensorsByName tensors = read_tensors(text);
    if (tensors.size() != 1) {
        throw InputError("{} holds {}, not one", text, count_text(std::ssize(tensors), "tensor"));
    }
    return tensors.begin()->second;
}

/// Rounding is what anyone expects of a float; every other change of a value is refused.
at::Tensor converted(const at::Tensor& values, c10::ScalarType dtype) {
    if (values.scalar_type() == dtype) {
        return values;
    }
    if (values.is_complex() && !c10::isComplexType(dtype)) {
        throw InputError("{} cannot hold a complex number", dtype_name(dtype));
    }
    at::Tensor result = values.to(dtype);
    const at::Tensor before = widened(values);
    const at::Tensor after =
        widened(result).to(c10::promoteTypes(before.scalar_type(), widened(result).scalar_type()));
    const at::Tensor fits = c10::isIntegralType(dtype, true)
                                ? after.eq(before)
                                : after.isclose(before.to(after.scalar_type()), 0.5, 1, true);
    if (!fits.all().item<bool>()) {
        throw InputError(
            "{} cannot hold {}", dtype_name(dtype),
            Elements(values, "").text(fits.flatten().to(c10::kByte).argmin().item<std::int64_t>()));
    }
    return result;
}

}  // namespace

WhatIf::WhatIf(const ReplayPlan& plan, Edit edit, const std::function<at::Tensor()>& reference_values,
               const std::function<at::Tensor()>& expression_values)
    : edit_(std::move(edit)) {
    const Run& run = plan.run();
    const TensorQuery& target = edit_.target;
    const Lifetime lifetime = lifetime_of(run, last_uses(run), target.tensor);
    if (target.position < lifetime.first || target.position > lifetime.last) {
        throw InputError("the tensor has no value at this point of the replay");
    }
    if (run.storage_of(target.tensor).opaque) {
        throw InputError("a sparse, nested or quantized tensor cannot be overwritten");
    }
    const std::vector<std::int64_t> sizes =
        sliced_sizes(parse_slice(target.slice, run.tensors[target.tensor].sizes));
    const at::Tensor named = values_named_by(edit_, reference_values, expression_values);
    const DirectDispatch direct;
    const at::Tensor given = converted(named, plan.dtype(target.tensor));
    if (given.dim() == 1 && given.numel() == c10::multiply_integers(sizes)) {
        values_ = given.reshape(sizes);
    } else if (at::is_expandable_to(given.sizes(), sizes)) {
        values_ = given.expand(sizes);
    } else {
        throw InputError("values of the shape {} do not fit a slice of the shape {}",
                         shape_text(given.sizes()), shape_text(sizes));
    }
}

void WhatIf::apply(Replayer& replayer) const {
    replayer.state().memory[replayer.plan().run().tensors[edit_.target.tensor].storage].own();
    const Elements slice(replayer.value(edit_.target.tensor), edit_.target.slice);
    copy_values(slice.view(), slice.reordered(values_));
}

}  // namespace graphstep
