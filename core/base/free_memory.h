#pragma once

#include <cstdint>

namespace graphstep {

/// With less than this, a call is stopped while that can still be reported.
inline constexpr std::int64_t memory_reserve_bytes = 128 << 20;

/// How many more bytes this process can take, under the machine's, its cgroup's and its own limits.
std::int64_t free_memory_bytes();

}  // namespace graphstep
