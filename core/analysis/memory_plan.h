#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace graphstep {

/// Memory that is in use from one step to another, both included.
struct PlannedBlock {
    std::int64_t bytes = 0;
    int first_step = 0;
    int last_step = 0;
};

/// Where each block lies in one allocation. Blocks that are in use at the same step do not overlap.
struct MemoryPlan {
    /// That of PyTorch's allocator. MKL's results can depend on it.
    static constexpr std::int64_t alignment = 64;

    std::vector<std::int64_t> offsets;
    std::int64_t bytes = 0;
};

/// The blocks must be in the order of their first steps.
MemoryPlan plan_memory(std::span<const PlannedBlock> blocks);

}  // namespace graphstep
