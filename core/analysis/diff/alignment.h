#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace graphstep {

/// For each element of `left`, the position of its partner in `right`, or -1. Partners have equal keys and
/// keep their order. Takes near-linear time; the result is a longest match wherever differences are
/// at most a few hundred elements long, or lie between keys that occur once on each side.
std::vector<std::int32_t> align(std::span<const std::uint64_t> left, std::span<const std::uint64_t> right);

}  // namespace graphstep
