#pragma once

#include <filesystem>

#include "core/trace/symbols.h"

namespace graphstep {

/// Who held which addresses when, from a snapshot of PyTorch's allocator or from the log of a process.
/// Time is the number of an event of one device's allocator, from 1. Time 0 is before the first.
struct MemoryMap {
    /// A block, or a segment.
    struct Span {
        std::int64_t address = 0;
        std::int64_t bytes = 0;
        std::int64_t allocated = 0;
        /// The last time plus one, if it was not freed.
        std::int64_t freed = 0;
        /// Into `pools`, `streams` and `stacks`.
        int pool = 0;
        int stream = 0;
        int stack = 0;
        int freeing_stack = 0;
        /// Earlier than `freed`, if another stream was still using it. 0 if there was none.
        std::int64_t free_requested = 0;

        std::int64_t end() const { return address + bytes; }
    };
    struct OutOfMemory {
        std::int64_t time = 0;
        std::int64_t bytes = 0;
        int stack = 0;
    };
    struct Device {
        std::int64_t number = 0;
        /// In the order of their allocation.
        std::vector<Span> blocks;
        std::vector<Span> segments;
        std::vector<OutOfMemory> failures;
        /// By time, since the first event; all 0 if the file has no times.
        std::vector<std::int64_t> times_ns{0};

        /// The `freed` of what was not.
        std::int64_t end_time() const { return std::ssize(times_ns); }
        /// By time, the bytes of the blocks.
        std::vector<std::int64_t> allocated_over_time() const;
    };
    /// When a snapshot was taken.
    struct PoolTotal {
        std::int64_t segments = 0;
        std::int64_t reserved_bytes = 0;
        std::int64_t allocated_bytes = 0;
    };

    /// No real address or size is larger, and no sum of them overflows.
    static constexpr std::int64_t largest_address = std::int64_t{1} << 60;

    std::string title;
    std::vector<Device> devices;
    /// The first is the default pool.
    std::vector<std::string> pools{"the default pool"};
    std::vector<std::string> streams;
    std::vector<Frame> frames;
    /// Into `frames`, outermost first. The first is empty.
    std::vector<std::vector<FrameId>> stacks{{}};
    /// By pool. Empty for a log, which has no segments.
    std::vector<PoolTotal> totals;
    std::vector<std::string> warnings;

    /// The innermost line of the user's own Python, else of any Python, else any. Null for an empty stack.
    const Frame* place_of(int stack) const;
};

/// A file may claim any sizes, so this stops at `largest_address`.
void add_bytes(std::int64_t& total, std::int64_t bytes);

/// The allocations in the log of a process. Throws `InputError`.
MemoryMap memory_map_of_log(const std::filesystem::path& path);

}  // namespace graphstep
