#include "core/rules/program/pending_accesses.h"

#include <algorithm>

namespace graphstep {
namespace {

/// For a program that never waits, and keeps writing new parts of one tensor.
constexpr std::size_t most_ranges = 1 << 14;

}  // namespace

bool PendingAccesses::is_before(StreamId earlier, std::int64_t time, StreamId later,
                                const StreamClocks& clocks) const {
    if (clocks.is_before(earlier, time, later)) {
        return true;
    }
    const auto assumed = assumed_.find({later, earlier});
    return assumed != assumed_.end() && assumed->second >= time;
}

void PendingAccesses::allocate(const Allocate& block, const StreamClocks& clocks) {
    const auto address = static_cast<std::int64_t>(block.address);
    const Span addresses{address, address + block.bytes};
    Memory memory{.address = address};
    // A new block is the front of a free one, so none that it overlaps begins before it.
    for (auto entry = freed_.lower_bound(address); entry != freed_.end() && entry->first < addresses.end;) {
        const std::shared_ptr<const FreedBlock> freed = entry->second;
        const bool overlaps = freed->memory.addresses().overlaps(addresses);
        // Memory changes its stream or pool only through cudaFree, which waits for the device.
        const bool has_ended = (overlaps && (freed->memory.block.stream != block.stream ||
                                             freed->memory.block.pool != block.pool)) ||
                               std::ranges::all_of(freed->accesses, [&](const Launched& earlier) {
                                   return clocks.is_before(earlier.stream, earlier.time, no_id);
                               });
        if (overlaps && !has_ended) {
            memory.earlier_blocks.push_back(freed);
        }
        entry = has_ended || overlaps ? freed_.erase(entry) : std::next(entry);
        // The allocator splits a block, and the rest of it may be given out next.
        if (overlaps && !has_ended && freed->memory.addresses().end > addresses.end) {
            freed_.emplace(addresses.end, freed);
        }
    }
    if (const auto in_use = freed_in_use_.extract({block.stream, block.bytes})) {
        memory.possible_block = in_use.mapped().lock();
        if (memory.possible_block && memory.possible_block->memory.block.pool != block.pool) {
            memory.possible_block.reset();
        }
    }
    if (!memory.earlier_blocks.empty() || memory.possible_block) {
        memory_[block.allocation] = std::move(memory);
    }
}

void PendingAccesses::free(const Allocation& memory, StackId stack, const StreamClocks& clocks) {
    const auto known = memory_.extract(memory.block.allocation);
    if (!known || memory.block.stream == no_id) {
        return;
    }
    std::vector<Launched> pending;
    bool is_in_use = false;
    for (const auto& [stream, accesses] : known.mapped().streams) {
        for (const auto& [key, earlier] : accesses.by_range) {
            // The allocator holds the block back until the recorded streams have got here.
            const auto precedes = [&](StreamId later) {
                return clocks.is_before(earlier.stream, earlier.time, later);
            };
            if (!precedes(no_id) && std::ranges::none_of(known.mapped().recorded, precedes)) {
                pending.push_back(earlier);
                is_in_use |= !precedes(memory.block.stream);
            }
        }
    }
    if (pending.empty()) {
        return;
    }
    const auto freed = std::make_shared<const FreedBlock>(memory, stack, std::move(pending));
    freed_.emplace(memory.addresses().begin, freed);
    if (is_in_use) {
        freed_in_use_[{memory.block.stream, memory.block.bytes}] = freed;
    }
}

std::optional<Conflict> PendingAccesses::reuse_conflict(Memory& memory, const Launched& later,
                                                        const StreamClocks& clocks) const {
    const auto is_unordered = [&](const Launched& earlier) {
        return !is_before(earlier.stream, earlier.time, later.stream, clocks);
    };
    for (const std::shared_ptr<const FreedBlock>& freed : memory.earlier_blocks) {
        ByteRange range = later.access.range;
        range.offset += memory.address - freed->memory.addresses().begin;
        for (const Launched& earlier : freed->accesses) {
            if (is_unordered(earlier) && overlap(earlier.access.range, range)) {
                return Conflict{earlier, freed};
            }
        }
    }
    if (const auto possible = std::exchange(memory.possible_block, {});
        possible && later.stream == possible->memory.block.stream) {
        if (const auto earlier = std::ranges::find_if(possible->accesses, is_unordered);
            earlier != possible->accesses.end()) {
            return Conflict{*earlier, possible, true};
        }
    }
    return std::nullopt;
}

std::optional<Conflict> PendingAccesses::conflict_with(const Launched& later, const StreamClocks& clocks) {
    const auto known = memory_.find(later.access.range.allocation);
    if (known == memory_.end()) {
        return std::nullopt;
    }
    for (const auto& [stream, accesses] : known->second.streams) {
        if (is_before(stream, accesses.latest, later.stream, clocks)) {
            continue;
        }
        const Launched* last = nullptr;
        for (const auto& [key, earlier] : accesses.by_range) {
            if ((earlier.access.writes || later.access.writes) &&
                (last == nullptr || last->time <= earlier.time) &&
                !is_before(stream, earlier.time, later.stream, clocks) &&
                overlap(earlier.access.range, later.access.range)) {
                last = &earlier;
            }
        }
        if (last != nullptr) {
            return Conflict{*last};
        }
    }
    return later.access.writes ? reuse_conflict(known->second, later, clocks) : std::nullopt;
}

void PendingAccesses::add(const Launched& launched, const StreamClocks& clocks) {
    const ByteRange& range = launched.access.range;
    StreamAccesses& accesses = memory_[range.allocation].streams[launched.stream];
    if (accesses.by_range.size() > 4 && clocks.is_before(launched.stream, accesses.latest, no_id)) {
        accesses.by_range.clear();
    } else if (accesses.by_range.size() >= most_ranges) {
        accesses.by_range.erase(accesses.by_range.begin());
    }
    accesses.latest = launched.time;
    accesses.by_range.insert_or_assign(
        {range.offset, range.bytes, range.sizes.data(), launched.access.writes}, launched);
}

}  // namespace graphstep
