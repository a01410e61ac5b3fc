#include "core/engine/inspect/elements.h"

#include <cmath>
#include <complex>

#include "core/analysis/slice.h"
#include "core/base/error.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/memory.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

using Complex = std::complex<double>;

constexpr std::int64_t elements_fetched_at_once = 1 << 18;
constexpr std::int64_t elements_reduced_at_once = 1 << 22;

template <typename... Stored, typename Visit>
bool with_one_of(c10::ScalarType dtype, const Visit& visit) {
    return ((dtype == c10::CppTypeToScalarType<Stored>::value &&
             (visit(static_cast<const Stored*>(nullptr)), true)) ||
            ...);
}

/// Calls `visit` with a null pointer to the type in which an element is stored, if there is one. A bool is
/// read as a byte, since a file may put any there.
template <typename Visit>
bool with_stored_type(c10::ScalarType dtype, const Visit& visit) {
    return with_one_of<float, double, c10::Half, c10::BFloat16, std::int64_t, std::int32_t, std::int16_t,
                       std::int8_t, std::uint64_t, std::uint32_t, std::uint16_t, std::uint8_t,
                       c10::Float8_e4m3fn, c10::Float8_e4m3fnuz, c10::Float8_e5m2, c10::Float8_e5m2fnuz,
                       c10::Float8_e8m0fnu, c10::complex<c10::Half>, c10::complex<float>,
                       c10::complex<double>>(dtype == c10::kBool ? c10::kByte : dtype, visit);
}

template <typename Wide, typename Stored>
Wide widen(const Stored& value) {
    if constexpr (c10::is_complex<Stored>::value) {
        const Complex number(value.real(), value.imag());
        if constexpr (std::is_same_v<Wide, Complex>) {
            return number;
        } else {
            return std::isnan(number.real()) || std::isnan(number.imag()) ? std::nan("") : std::abs(number);
        }
    } else if constexpr (std::is_arithmetic_v<Stored> && !std::is_same_v<Wide, Complex>) {
        return static_cast<Wide>(value);
    } else {
        return static_cast<double>(value);
    }
}

template <typename Real>
std::string real_text(Real value) {
    return std::isnan(value) ? "nan" : fmt::format("{}", value);
}

template <typename Real>
std::string complex_text(Real real, Real imaginary) {
    const std::string second = real_text(imaginary);
    return real_text(real) + (second.starts_with('-') ? "" : "+") + second + "j";
}

template <typename Wide>
bool is_nan(Wide value) {
    return std::isnan(std::real(value)) || std::isnan(std::imag(value));
}

}  // namespace

bool has_numbers(const at::Tensor& tensor) {
    return !tensor.is_meta() &&
           (tensor.is_quantized() || with_stored_type(tensor.scalar_type(), [](const auto* /*type*/) {}));
}

Elements::Elements(const at::Tensor& tensor, std::string_view slice, std::span<const int> axes)
    : view_(strided(tensor)) {
    if (!has_numbers(view_)) {
        throw InputError("PyTorch gives no numbers for the dtype {}", dtype_name(view_.scalar_type()));
    }
    const DirectDispatch direct;
    std::int64_t axis = 0;
    const std::vector<AxisSlice> parts = permuted(parse_slice(slice, view_.sizes()), axes);
    if (!axes.empty()) {
        view_ = view_.permute(std::vector<std::int64_t>(axes.begin(), axes.end()));
    }
    for (const auto& [start, count, step, dropped] : parts) {
        if (dropped) {
            view_ = view_.select(axis, start);
            continue;
        }
        const std::int64_t last = start + (count - 1) * step;
        view_ = count == 0
                    ? view_.narrow(axis, 0, 0)
                    : view_.slice(axis, std::min(start, last), std::max(start, last) + 1, std::abs(step));
        if (step < 0) {
            reversed_.push_back(axis);
        }
        ++axis;
    }
    while (axis-- > 0) {
        Axis next{view_.size(axis), view_.stride(axis)};
        if (std::ranges::count(reversed_, axis) > 0) {
            first_offset_ += (next.size - 1) * next.stride;
            next.stride = -next.stride;
        }
        if (!axes_.empty() && axes_.back().size * axes_.back().stride == next.stride) {
            axes_.back().size *= next.size;
        } else if (next.size > 1) {
            axes_.push_back(next);
        }
    }
    axes_.resize(std::max<std::size_t>(axes_.size(), 1));
}

at::Tensor Elements::reordered(const at::Tensor& values) const {
    if (reversed_.empty()) {
        return values;
    }
    const DirectDispatch direct;
    // flip has no kernel for the rarer dtypes, so each element goes as its bytes.
    const at::Tensor bytes = values.resolve_conj().resolve_neg().contiguous().unsqueeze(-1).view(c10::kByte);
    return bytes.flip(reversed_).view(values.scalar_type()).squeeze(-1);
}

Elements::Block Elements::block_around(std::int64_t element, std::int64_t most) const {
    const DirectDispatch direct;
    Block block{0, view_};
    std::int64_t inner = view_.numel();
    for (std::int64_t axis = 0; block.values.numel() > most; ++axis) {
        const std::int64_t size = view_.size(axis);
        inner /= size;
        const std::int64_t rows = std::max<std::int64_t>(most / inner, 1);
        const std::int64_t start = (element - block.first) / inner / rows * rows;
        const std::int64_t length = std::min(rows, size - start);
        block.first += start * inner;
        block.values = block.values.narrow(
            axis, std::ranges::count(reversed_, axis) > 0 ? size - start - length : start, length);
    }
    block.values = reordered(block.values).reshape(-1);
    return block;
}

template <typename Wide>
void Elements::read_from_gpu(std::int64_t first, std::span<Wide> values) const {
    while (!values.empty()) {
        if (!fetched_ || first < fetched_first_ || first >= fetched_first_ + fetched_->view_.numel()) {
            const Block block = block_around(first, elements_fetched_at_once);
            fetched_ = std::make_shared<const Elements>(clone_on_host(block.values), "");
            fetched_first_ = block.first;
        }
        const std::int64_t count =
            std::min(std::ssize(values), fetched_first_ + fetched_->view_.numel() - first);
        fetched_->read(first - fetched_first_, values.first(count));
        first += count;
        values = values.subspan(count);
    }
}

template <typename Wide>
void Elements::read(std::int64_t first, std::span<Wide> values) const {
    if (view_.is_cuda()) {
        read_from_gpu(first, values);
        return;
    }
    with_stored_type(view_.scalar_type(), [&](const auto* type) {
        const auto* data = static_cast<decltype(type)>(view_.const_data_ptr()) + first_offset_;
        const auto [width, stride] = axes_.front();
        for (std::int64_t done = 0; done < std::ssize(values);) {
            const std::int64_t count = std::min(width - (first + done) % width, std::ssize(values) - done);
            std::int64_t offset = 0;
            for (std::int64_t rest = first + done; const Axis& axis : axes_) {
                offset += rest % axis.size * axis.stride;
                rest /= axis.size;
            }
            for (std::int64_t step = 0; step < count; ++step) {
                values[done++] = widen<Wide>(data[offset + step * stride]);
            }
        }
    });
    if constexpr (std::is_same_v<Wide, Complex>) {
        if (view_.is_conj()) {
            std::ranges::transform(values, values.begin(), [](Complex value) { return std::conj(value); });
        }
    }
    if (view_.is_neg() && (std::is_same_v<Wide, Complex> || !view_.is_complex())) {
        std::ranges::transform(values, values.begin(), std::negate());
    }
}

std::string Elements::text(std::int64_t element) const {
    const bool wide = c10::toRealValueType(view_.scalar_type()) == c10::kDouble;
    if (view_.is_complex()) {
        Complex value;
        read(element, std::span(&value, 1));
        return wide ? complex_text(value.real(), value.imag())
                    : complex_text(static_cast<float>(value.real()), static_cast<float>(value.imag()));
    }
    long double value = 0;
    read(element, std::span(&value, 1));
    if (view_.is_floating_point()) {
        return wide ? real_text(static_cast<double>(value)) : real_text(static_cast<float>(value));
    }
    if (view_.scalar_type() == c10::kBool) {
        return value != 0 ? "True" : "False";
    }
    return value < 0 ? std::to_string(static_cast<std::int64_t>(value))
                     : std::to_string(static_cast<std::uint64_t>(value));
}

bool Values::whole() const {
    return c10::isIntegralType(elements_.view().scalar_type(), true) &&
           (!reference_ || c10::isIntegralType(reference_->view().scalar_type(), true));
}

bool Values::surely_zero() const {
    const DirectDispatch direct;
    return reference_ && elements_.view().is_non_overlapping_and_dense() &&
           elements_.view().strides() == reference_->view().strides() &&
           same_bytes(elements_.view(), reference_->view());
}

template <typename Wide>
void Values::read_difference(std::int64_t first, std::span<double> values) const {
    std::vector<Wide> mine(values.size());
    std::vector<Wide> theirs(values.size());
    elements_.read(first, std::span(mine));
    reference_->read(first, std::span(theirs));
    std::ranges::transform(mine, theirs, values.begin(), [](Wide value, Wide reference) -> double {
        if (value == reference || (is_nan(value) && is_nan(reference))) {
            return 0;
        }
        if constexpr (std::is_same_v<Wide, Complex>) {
            return std::abs(value - reference);
        } else {
            return static_cast<double>(value - reference);
        }
    });
}

void Values::read(std::int64_t first, std::span<double> values) const {
    if (!reference_) {
        elements_.read(first, values);
    } else if (elements_.view().is_complex() || reference_->view().is_complex()) {
        read_difference<Complex>(first, values);
    } else if (whole()) {
        // A double cannot tell large integers apart.
        read_difference<long double>(first, values);
    } else {
        read_difference<double>(first, values);
    }
}

std::string Values::text(std::int64_t element) const {
    if (!reference_) {
        return elements_.text(element);
    }
    double value = 0;
    read(element, {&value, 1});
    return whole() || !std::isfinite(value) ? real_text(value) : fmt::format("{:.9g}", value);
}

at::Tensor Values::block(std::int64_t first) const {
    const DirectDispatch direct;
    const at::Tensor mine = elements_.block_around(first, elements_reduced_at_once).values;
    at::Tensor values = widened(mine);
    if (reference_) {
        const at::Tensor theirs =
            reference_->block_around(first, elements_reduced_at_once).values.to(mine.device());
        const at::Tensor wide = widened(theirs);
        const at::Tensor equal = values.eq(wide).logical_or(values.isnan().logical_and(wide.isnan()));
        values = values.sub(wide).masked_fill(equal, 0);
        if (mine.scalar_type() == c10::kLong && theirs.scalar_type() == c10::kLong) {
            // A double cannot tell large integers apart, and far apart they overflow.
            values = widened(mine.sub(theirs)).where(values.abs().lt(0x1p62), values);
        }
    }
    return values.is_complex() ? values.abs().masked_fill(values.isnan(), std::nan("")) : values;
}

at::Tensor Values::tensor() const {
    if (!reference_) {
        return elements_.reordered(elements_.view());
    }
    const DirectDispatch direct;
    at::Tensor difference =
        elements_.view().new_empty(sizes(), at::TensorOptions(host_device).dtype(c10::kDouble));
    read(0, std::span(difference.mutable_data_ptr<double>(), count()));
    return difference;
}

}  // namespace graphstep
