#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

// How the interpreter holds Triton's numbers, whatever their type.
namespace graphstep::triton {

/// An integer or a pointer, sign-extended, so that true is -1. For a floating-point number, the bits of the
/// double with its value.
using Element = std::int64_t;
/// A tensor's elements in row-major order, or a single one that stands for all of them.
using Elements = std::vector<Element>;

inline double real_of(Element element) {
    return std::bit_cast<double>(element);
}

inline Element element_of(double real) {
    return std::bit_cast<Element>(real);
}

struct ElementType {
    int bits = 64;
    /// 0 for an integer.
    int mantissa_bits = 0;

    bool is_real() const { return mantissa_bits != 0; }
    int bytes() const { return (bits + 7) / 8; }
};

/// "i32", "bf16", "f8E4M3FN". Throws `Unsupported` for another.
ElementType element_type(std::string_view name);

inline std::uint64_t zero_extended(Element element, int bits) {
    return static_cast<std::uint64_t>(element) << (64 - bits) >> (64 - bits);
}

/// Wraps integers and rounds other numbers to the nearest of that type. Float8 saturates, as on a GPU.
void narrow(Elements& elements, ElementType type);
double round_towards_zero(double real, ElementType type);
/// Between an element and its bits in memory.
Element decode(std::uint64_t bits, ElementType type);
std::uint64_t encode(Element element, ElementType type);

}  // namespace graphstep::triton
