#include "core/analysis/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace graphstep {
namespace {

/// Hands out the smallest gap that fits, as a caching allocator does.
class FreeRanges {
public:
    std::int64_t take(std::int64_t bytes) {
        const auto gap = by_size_.lower_bound({bytes, 0});
        if (gap == by_size_.end()) {
            return std::exchange(end_, end_ + bytes);
        }
        const auto [size, offset] = *gap;
        remove(by_offset_.find(offset));
        if (size > bytes) {
            add(offset + bytes, size - bytes);
        }
        return offset;
    }

    void give_back(std::int64_t offset, std::int64_t bytes) {
        if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
            bytes += next->second;
            remove(next);
        }
        if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
            --before;
            if (before->first + before->second == offset) {
                offset = before->first;
                bytes += before->second;
                remove(before);
            }
        }
        if (offset + bytes == end_) {
            end_ = offset;
        } else {
            add(offset, bytes);
        }
    }

    std::int64_t end() const { return end_; }

private:
    using Gaps = std::map<std::int64_t, std::int64_t>;

    void add(std::int64_t offset, std::int64_t bytes) {
        by_offset_.emplace(offset, bytes);
        by_size_.emplace(bytes, offset);
    }

    void remove(Gaps::iterator gap) {
        by_size_.erase({gap->second, gap->first});
        by_offset_.erase(gap);
    }

    Gaps by_offset_;
    std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
    std::int64_t end_ = 0;
};

}  // namespace

MemoryPlan plan_memory(std::span<const PlannedBlock> blocks) {
    MemoryPlan plan;
    FreeRanges free;
    // The offset and size of each block in use, by its last step.
    std::multimap<int, std::pair<std::int64_t, std::int64_t>> in_use;
    for (const PlannedBlock& block : blocks) {
        for (; !in_use.empty() && in_use.begin()->first < block.first_step; in_use.erase(in_use.begin())) {
            free.give_back(in_use.begin()->second.first, in_use.begin()->second.second);
        }
        constexpr std::int64_t unit = MemoryPlan::alignment;
        const std::int64_t bytes = (std::max<std::int64_t>(block.bytes, 1) + unit - 1) / unit * unit;
        plan.offsets.push_back(free.take(bytes));
        in_use.emplace(block.last_step, std::pair(plan.offsets.back(), bytes));
        plan.bytes = std::max(plan.bytes, free.end());
    }
    return plan;
}

}  // namespace graphstep
