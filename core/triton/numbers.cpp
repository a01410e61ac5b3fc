#include "core/triton/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "core/triton/program.h"

namespace graphstep::triton {
namespace {

constexpr int double_mantissa_bits = 52;
constexpr int double_bias = 1023;
constexpr std::uint64_t double_exponent = std::uint64_t{0x7ff} << double_mantissa_bits;

double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + double_bias) << double_mantissa_bits);
}

int exponent_of(double real) {
    return static_cast<int>((std::bit_cast<std::uint64_t>(real) & double_exponent) >> double_mantissa_bits) -
           double_bias;
}

/// A floating-point type that is narrower than double.
struct FloatFormat {
    explicit FloatFormat(ElementType type)
        : mantissa_bits(type.mantissa_bits),
          sign(std::uint64_t{1} << (type.bits - 1)),
          mantissa((std::uint64_t{1} << mantissa_bits) - 1),
          exponent(sign - 1 - mantissa),
          bias(static_cast<int>(exponent >> mantissa_bits) / 2),
          saturates(type.bits == 8),
          has_infinity(type.bits != 8 || mantissa_bits != 3) {}

    double largest() const {
        return has_infinity ? power_of_two(bias + 1) - spacing(power_of_two(bias)) : 448;
    }
    /// The distance between neighbouring numbers there.
    double spacing(double real) const {
        return power_of_two(std::max(exponent_of(real), 1 - bias) - mantissa_bits);
    }

    double round(double real) const {
        if (std::abs(real) <= largest()) {
            // The sum has no bits below the spacing, so the addition does the rounding.
            const double large = spacing(real) * power_of_two(double_mantissa_bits);
            return std::copysign(std::abs(real) + large - large, real);
        }
        const bool overflows = !saturates && std::abs(real) >= largest() + spacing(largest()) / 2;
        return std::isnan(real)
                   ? real
                   : std::copysign(overflows ? std::numeric_limits<double>::infinity() : largest(), real);
    }

    int mantissa_bits;
    /// Masks.
    std::uint64_t sign;
    std::uint64_t mantissa;
    std::uint64_t exponent;
    int bias;
    bool saturates;
    bool has_infinity;
};

}  // namespace

ElementType element_type(std::string_view name) {
    static const std::map<std::string_view, ElementType> types{
        {"i1", {1}},       {"i8", {8}},          {"i16", {16}},      {"i32", {32}},
        {"i64", {64}},     {"f8E4M3FN", {8, 3}}, {"f8E5M2", {8, 2}}, {"f16", {16, 10}},
        {"bf16", {16, 7}}, {"f32", {32, 23}},    {"f64", {64, 52}}};
    const auto found = types.find(name);
    return found != types.end() ? found->second : throw Unsupported("uses the type " + std::string(name));
}

void narrow(Elements& elements, ElementType type) {
    if (type.bits == 64) {
        return;
    }
    if (!type.is_real()) {
        for (Element& element : elements) {
            element = element << (64 - type.bits) >> (64 - type.bits);
        }
    } else if (type.bits == 32) {
        for (Element& element : elements) {
            element = element_of(static_cast<float>(real_of(element)));
        }
    } else {
        const FloatFormat format(type);
        for (Element& element : elements) {
            element = element_of(format.round(real_of(element)));
        }
    }
}

double round_towards_zero(double real, ElementType type) {
    if (!std::isfinite(real) || type.bits == 64) {
        return real;
    }
    const FloatFormat format(type);
    const double spacing = format.spacing(real);
    return std::clamp(std::trunc(real / spacing) * spacing, -format.largest(), format.largest());
}

// A NaN keeps its payload, since kernels pack other data into floats.
Element decode(std::uint64_t bits, ElementType type) {
    if (!type.is_real() || type.bits == 64) {
        return static_cast<Element>(bits) << (64 - type.bits) >> (64 - type.bits);
    }
    if (const auto real = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
        type.bits == 32 && !std::isnan(real)) {
        return element_of(real);
    }
    const FloatFormat format(type);
    const std::uint64_t mantissa = bits & format.mantissa;
    const auto exponent = static_cast<int>((bits & format.exponent) >> format.mantissa_bits);
    const bool is_finite =
        (bits & format.exponent) != format.exponent || (!format.has_infinity && mantissa != format.mantissa);
    const Element size =
        is_finite
            ? element_of(static_cast<double>(exponent == 0 ? mantissa : mantissa + format.mantissa + 1) *
                         power_of_two(std::max(exponent, 1) - format.bias - format.mantissa_bits))
            : static_cast<Element>(double_exponent | mantissa
                                                         << (double_mantissa_bits - format.mantissa_bits));
    return (bits & format.sign) != 0 ? size | std::numeric_limits<Element>::min() : size;
}

std::uint64_t encode(Element element, ElementType type) {
    if (!type.is_real() || type.bits == 64) {
        return zero_extended(element, type.bits);
    }
    const double real = real_of(element);
    if (type.bits == 32 && !std::isnan(real)) {
        return std::bit_cast<std::uint32_t>(static_cast<float>(real));
    }
    const FloatFormat format(type);
    const std::uint64_t sign = element < 0 ? format.sign : 0;
    const std::uint64_t mantissa =
        static_cast<std::uint64_t>(element) >> (double_mantissa_bits - format.mantissa_bits) &
        format.mantissa;
    if (!std::isfinite(real)) {
        const bool needs_payload = !format.has_infinity || (std::isnan(real) && mantissa == 0);
        return sign | format.exponent | (needs_payload ? format.mantissa : mantissa);
    }
    const int exponent = exponent_of(real) + format.bias;
    return sign | (exponent > 0 ? static_cast<std::uint64_t>(exponent) << format.mantissa_bits | mantissa
                                : static_cast<std::uint64_t>(std::abs(real) / format.spacing(real)));
}

}  // namespace graphstep::triton
