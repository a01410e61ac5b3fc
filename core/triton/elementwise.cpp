// The ops of MLIR's arith and math dialects, Triton's own, and libdevice's functions. Each computes in 64
// bits, and then narrows its result.

#include "core/triton/elementwise.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <string>

namespace graphstep::triton {
namespace {

using Table = std::map<std::string, ElementwiseOp, std::less<>>;
using Call = const ElementwiseCall&;
using Unsigned = std::uint64_t;

Element as_element(double real) {
    return element_of(real);
}
Element as_element(bool truth) {
    return truth ? -1 : 0;
}
Element as_element(std::integral auto integer) {
    return static_cast<Element>(integer);
}

/// `compute` takes as many elements as the op has operands, and then the call.
template <bool Narrows = true, typename Compute>
ElementwiseOp on_elements(Compute compute) {
    return [compute](Call call, Elements& result) {
        const auto [a, b, c] = call.operands;
        const auto mask = [](const Elements* operand) { return operand->size() > 1 ? ~std::size_t{0} : 0; };
        const std::array masks{mask(a), mask(b), mask(c)};
        const std::array data{a->data(), b->data(), c->data()};
        for (std::size_t index = 0, size = result.size(); index < size; ++index) {
            result[index] = as_element(compute(data[0][index & masks[0]], data[1][index & masks[1]],
                                               data[2][index & masks[2]], call));
        }
        if (Narrows) {
            narrow(result, call.result_type);
        }
    };
}

template <typename Number>
Number operand_as(Element element, Call call) {
    if constexpr (std::same_as<Number, double>) {
        return real_of(element);
    } else if constexpr (std::same_as<Number, Unsigned>) {
        return zero_extended(element, call.operand_type.bits);
    } else {
        return element;
    }
}

/// For a function of one, two or three `Number`s.
template <typename Number, typename Function>
ElementwiseOp on(Function function) {
    return on_elements(
        [function](Element a, [[maybe_unused]] Element b, [[maybe_unused]] Element c, Call call) {
            if constexpr (std::invocable<Function, Number>) {
                return function(operand_as<Number>(a, call));
            } else if constexpr (std::invocable<Function, Number, Number>) {
                return function(operand_as<Number>(a, call), operand_as<Number>(b, call));
            } else {
                return function(operand_as<Number>(a, call), operand_as<Number>(b, call),
                                operand_as<Number>(c, call));
            }
        });
}

/// A GPU saturates, and makes 0 of a NaN.
Element to_integer(double real, int bits, bool is_signed) {
    const double end = std::ldexp(1, is_signed ? bits - 1 : bits);
    if (bits == 1 || std::isnan(real)) {
        return as_element(std::abs(real) >= 1);
    }
    if (real >= end) {
        return static_cast<Element>(zero_extended(-1, is_signed ? bits - 1 : bits));
    }
    return is_signed ? static_cast<Element>(std::max(real, -end))
                     : static_cast<Element>(static_cast<Unsigned>(std::max(real, 0.0)));
}

Unsigned high_product(Unsigned a, Unsigned b, int bits) {
    return static_cast<Unsigned>(static_cast<__uint128_t>(a) * b >> bits);
}

template <typename Number>
void add_comparisons(Table& table, const std::string& prefix) {
    table[prefix + "lt"] = on<Number>(std::less());
    table[prefix + "le"] = on<Number>(std::less_equal());
    table[prefix + "gt"] = on<Number>(std::greater());
    table[prefix + "ge"] = on<Number>(std::greater_equal());
}

// A division by zero does not trap on a GPU, and masked elements often make one.
void add_integer_ops(Table& table) {
    using S = Element;
    using U = Unsigned;
    table.merge(Table{
        {"arith.addi", on<S>([](S a, S b) { return static_cast<U>(a) + static_cast<U>(b); })},
        {"arith.subi", on<S>([](S a, S b) { return static_cast<U>(a) - static_cast<U>(b); })},
        {"arith.muli", on<S>([](S a, S b) { return static_cast<U>(a) * static_cast<U>(b); })},
        {"arith.divsi", on<S>([](S a, S b) {
             return b == 0 ? -1 : b == -1 ? static_cast<S>(-static_cast<U>(a)) : a / b;
         })},
        {"arith.remsi", on<S>([](S a, S b) { return b == 0 || b == -1 ? 0 : a % b; })},
        {"arith.divui", on<U>([](U a, U b) { return b == 0 ? ~U{0} : a / b; })},
        {"arith.remui", on<U>([](U a, U b) { return b == 0 ? 0 : a % b; })},
        {"arith.andi", on<S>(std::bit_and())},
        {"arith.ori", on<S>(std::bit_or())},
        {"arith.xori", on<S>(std::bit_xor())},
        {"arith.shli", on<U>([](U a, U b) { return b < 64 ? a << b : 0; })},
        {"arith.shrui", on<U>([](U a, U b) { return b < 64 ? a >> b : 0; })},
        {"arith.shrsi", on<S>([](S a, S b) { return a >> std::min<U>(b, 63); })},
        {"arith.minsi", on<S>([](S a, S b) { return std::min(a, b); })},
        {"arith.maxsi", on<S>([](S a, S b) { return std::max(a, b); })},
        {"arith.minui", on<U>([](U a, U b) { return std::min(a, b); })},
        {"arith.maxui", on<U>([](U a, U b) { return std::max(a, b); })},
        {"math.absi", on<S>([](S a) { return a < 0 ? -static_cast<U>(a) : static_cast<U>(a); })},
        {"tt.mulhiui", on_elements([](S a, S b, S, Call call) {
             return high_product(operand_as<U>(a, call), operand_as<U>(b, call), call.operand_type.bits);
         })},
        {"arith.cmpi eq", on<S>(std::equal_to())},
        {"arith.cmpi ne", on<S>(std::not_equal_to())},
        {"arith.select", on_elements<false>([](S choice, S a, S b, Call) { return choice != 0 ? a : b; })},
    });
    add_comparisons<S>(table, "arith.cmpi s");
    add_comparisons<U>(table, "arith.cmpi u");
}

void add_real_ops(Table& table) {
    using R = double;
    table.merge(Table{
        {"arith.addf", on<R>(std::plus())},
        {"arith.subf", on<R>(std::minus())},
        {"arith.mulf", on<R>(std::multiplies())},
        {"arith.divf", on<R>(std::divides())},
        {"arith.negf", on<R>(std::negate())},
        {"arith.maximumf", on<R>([](R a, R b) { return a > b || std::isnan(a) ? a : b; })},
        {"arith.minimumf", on<R>([](R a, R b) { return a < b || std::isnan(a) ? a : b; })},
        {"tt.clampf none", on<R>([](R x, R low, R high) { return std::fmin(std::fmax(x, low), high); })},
        {"tt.clampf all",
         on<R>([](R x, R low, R high) { return std::isnan(x) ? x : std::fmin(std::fmax(x, low), high); })},
        {"arith.cmpf oeq", on<R>(std::equal_to())},
        {"arith.cmpf une", on<R>(std::not_equal_to())},
        {"arith.cmpf one", on<R>([](R a, R b) { return std::islessgreater(a, b); })},
        {"arith.cmpf ueq", on<R>([](R a, R b) { return !std::islessgreater(a, b); })},
        {"arith.cmpf ult", on<R>(std::not_fn(std::greater_equal()))},
        {"arith.cmpf ule", on<R>(std::not_fn(std::greater()))},
        {"arith.cmpf ugt", on<R>(std::not_fn(std::less_equal()))},
        {"arith.cmpf uge", on<R>(std::not_fn(std::less()))},
        {"arith.cmpf ord", on<R>([](R a, R b) { return !std::isunordered(a, b); })},
        {"arith.cmpf uno", on<R>([](R a, R b) { return std::isunordered(a, b); })},
    });
    add_comparisons<R>(table, "arith.cmpf o");
}

void add_conversions(Table& table) {
    using S = Element;
    table.merge(Table{
        {"convert", on<S>(std::identity())},
        {"convert rtz",
         on_elements([](S a, S, S, Call call) { return round_towards_zero(real_of(a), call.result_type); })},
        {"arith.extui", on<Unsigned>(std::identity())},
        {"arith.sitofp", on<S>([](S a) { return static_cast<double>(a); })},
        {"arith.uitofp", on<Unsigned>([](Unsigned a) { return static_cast<double>(a); })},
        {"arith.fptosi", on_elements([](S a, S, S, Call call) {
             return to_integer(real_of(a), call.result_type.bits, true);
         })},
        {"arith.fptoui", on_elements([](S a, S, S, Call call) {
             return to_integer(real_of(a), call.result_type.bits, false);
         })},
        {"bitcast", on_elements<false>([](S a, S, S, Call call) {
             return decode(encode(a, call.operand_type), call.result_type);
         })},
    });
}

/// By Newton's method, from Winitzki's approximation.
double inverse_erfc(double y) {
    if (std::isnan(y) || y <= 0 || y >= 2) {
        return y == 0 ? HUGE_VAL : y == 2 ? -HUGE_VAL : NAN;
    }
    const double tail = std::min(y, 2 - y);
    const double logarithm = std::log(tail * (2 - tail));
    const double middle = 2 / (std::numbers::pi * 0.147) + logarithm / 2;
    double x = std::sqrt(std::sqrt(middle * middle - logarithm / 0.147) - middle);
    for (int step = 0; step < 6; ++step) {
        x += (std::erfc(x) - tail) / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x));
    }
    return y > 1 ? -x : x;
}

double inverse_erf(double y) {
    // Near 0, 1 - y would lose y's digits.
    return std::abs(y) < 1e-5 ? y * (1 + std::numbers::pi / 12 * y * y) / (2 * std::numbers::inv_sqrtpi)
                              : std::copysign(inverse_erfc(1 - std::abs(y)), y);
}

double scaled_erfc(double x) {
    const double inverse = 1 / (2 * x * x);
    return x < 25 ? std::exp(x * x) * std::erfc(x)
                  : std::numbers::inv_sqrtpi / x *
                        (1 - inverse * (1 - 3 * inverse * (1 - 5 * inverse * (1 - 7 * inverse))));
}

double modified_bessel(double order, double x) {
    return std::abs(x) > 713 ? HUGE_VAL : std::cyl_bessel_i(order, std::abs(x));
}

void add_real_functions(Table& table) {
    using R = double;
    using std::numbers::pi, std::numbers::sqrt2;
    // clang-format off
    const std::map<std::string, R (*)(R)> unary{
        {"fabs", std::fabs}, {"floor", std::floor}, {"ceil", std::ceil}, {"trunc", std::trunc}, {"round", std::round},
        {"rint", std::rint}, {"nearbyint", std::nearbyint}, {"sqrt", std::sqrt}, {"cbrt", std::cbrt}, {"exp", std::exp},
        {"exp2", std::exp2}, {"exp10", ::exp10}, {"expm1", std::expm1}, {"log", std::log}, {"log2", std::log2},
        {"log10", std::log10}, {"log1p", std::log1p}, {"logb", std::logb}, {"sin", std::sin}, {"cos", std::cos},
        {"tan", std::tan}, {"asin", std::asin}, {"acos", std::acos}, {"atan", std::atan}, {"sinh", std::sinh},
        {"cosh", std::cosh}, {"tanh", std::tanh}, {"asinh", std::asinh}, {"acosh", std::acosh}, {"atanh", std::atanh},
        {"erf", std::erf}, {"erfc", std::erfc}, {"erfinv", inverse_erf}, {"erfcinv", inverse_erfc}, {"erfcx", scaled_erfc},
        {"tgamma", std::tgamma}, {"j0", ::j0}, {"j1", ::j1}, {"y0", ::y0}, {"y1", ::y1},
        {"lgamma", [](R x) { int sign = 0; return ::lgamma_r(x, &sign); }},
        {"rcp", [](R x) { return 1 / x; }},
        {"rsqrt", [](R x) { return 1 / std::sqrt(x); }},
        {"rcbrt", [](R x) { return 1 / std::cbrt(x); }},
        {"sinpi", [](R x) { return std::sin(pi * std::fmod(x, 2)); }},
        {"cospi", [](R x) { return std::cos(pi * std::fmod(x, 2)); }},
        {"saturate", [](R x) { return std::fmin(std::fmax(x, 0), 1); }},
        {"normcdf", [](R x) { return std::erfc(-x / sqrt2) / 2; }},
        {"normcdfinv", [](R x) { return -sqrt2 * inverse_erfc(2 * x); }},
        {"cyl_bessel_i0", [](R x) { return modified_bessel(0, x); }},
        {"cyl_bessel_i1", [](R x) { return std::copysign(modified_bessel(1, x), x); }}};
    const std::map<std::string, R (*)(R, R)> binary{
        {"pow", std::pow}, {"atan2", std::atan2}, {"hypot", std::hypot}, {"fmod", std::fmod}, {"fmax", std::fmax},
        {"fmin", std::fmin}, {"fdim", std::fdim}, {"remainder", std::remainder}, {"copysign", std::copysign},
        {"rhypot", [](R a, R b) { return 1 / std::hypot(a, b); }}};
    // clang-format on
    for (const auto& [name, function] : unary) {
        table["libdevice " + name] = on<R>(function);
    }
    for (const auto& [name, function] : binary) {
        table["libdevice " + name] = on<R>(function);
    }
}

void add_other_functions(Table& table) {
    using R = double;
    using S = Element;
    using U = Unsigned;
    table.merge(Table{
        {"libdevice fma", on<R>([](R a, R b, R c) { return std::fma(a, b, c); })},
        {"libdevice isnan", on<R>([](R x) { return S{std::isnan(x)}; })},
        {"libdevice isinf", on<R>([](R x) { return S{std::isinf(x)}; })},
        {"libdevice isfinite", on<R>([](R x) { return S{std::isfinite(x)}; })},
        {"libdevice signbit", on<R>([](R x) { return S{std::signbit(x)}; })},
        {"libdevice ilogb", on<R>([](R x) { return std::ilogb(x); })},
        {"libdevice llrint", on<R>([](R x) { return to_integer(std::rint(x), 64, true); })},
        {"libdevice llround", on<R>([](R x) { return to_integer(std::round(x), 64, true); })},
        {"libdevice float2int", on<R>([](R x) { return to_integer(std::rint(x), 32, true); })},
        {"libdevice powi",
         on_elements([](S x, S power, S, Call) { return std::pow(real_of(x), static_cast<R>(power)); })},
        {"libdevice ldexp",
         on_elements([](S x, S power, S, Call) { return std::ldexp(real_of(x), static_cast<int>(power)); })},
        {"libdevice nextafter", on_elements([](S from, S to, S, Call call) {
             return call.operand_type.bits == 64
                        ? std::nextafter(real_of(from), real_of(to))
                        : std::nextafter(static_cast<float>(real_of(from)), static_cast<float>(real_of(to)));
         })},
        {"libdevice popc", on<U>([](U bits) { return std::popcount(bits); })},
        {"libdevice ffs", on<U>([](U bits) { return bits == 0 ? 0 : std::countr_zero(bits) + 1; })},
        {"libdevice clz", on_elements([](S bits, S, S, Call call) {
             return call.operand_type.bits - std::bit_width(operand_as<U>(bits, call));
         })},
    });
}

}  // namespace

ElementwiseOp find_elementwise_op(std::string_view name) {
    static const Table table = [] {
        Table all;
        for (const auto add :
             {add_integer_ops, add_real_ops, add_conversions, add_real_functions, add_other_functions}) {
            add(all);
        }
        return all;
    }();
    const auto found = table.find(name);
    return found != table.end() ? found->second : ElementwiseOp();
}

}  // namespace graphstep::triton
