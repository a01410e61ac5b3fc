#pragma once

#include <cstdint>

namespace graphstep {

/// Folds `value` into a running hash. For tables in memory; never stored.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL + 0x632be59bd9b4e019ULL;
    return hash ^ (hash >> 29);
}

}  // namespace graphstep
