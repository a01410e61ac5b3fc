#pragma once

#include <cstdint>

namespace graphstep {

/// A call is stopped when less memory than this is free, so that enough is left to report it.
inline constexpr std::int64_t memory_reserve_bytes = 128 << 20;

/// How many more bytes this process can take, under the machine's, its cgroup's and its own limits.
std::int64_t free_memory_bytes();

}  // namespace graphstep
