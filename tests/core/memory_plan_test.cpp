#include "core/analysis/memory_plan.h"

#include <gtest/gtest.h>

#include <random>

namespace graphstep {
namespace {

TEST(MemoryPlan, BlocksInUseTogetherNeverOverlap) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
    std::vector<PlannedBlock> blocks;
    for (int step = 0; step < 600; ++step) {
        const int first = step / 2;
        blocks.push_back(
            {static_cast<std::int64_t>(random() % 1000), first, first + static_cast<int>(random() % 12)});
    }
    const MemoryPlan plan = plan_memory(blocks);
    for (std::size_t later = 0; later < blocks.size(); ++later) {
        const std::int64_t begin = plan.offsets[later], end = begin + blocks[later].bytes;
        ASSERT_EQ(begin % MemoryPlan::alignment, 0);
        ASSERT_LE(end, plan.bytes);
        for (std::size_t earlier = 0; earlier < later; ++earlier) {
            ASSERT_TRUE(blocks[earlier].last_step < blocks[later].first_step ||
                        end <= plan.offsets[earlier] ||
                        plan.offsets[earlier] + blocks[earlier].bytes <= begin);
        }
    }
    EXPECT_LT(plan.bytes, 24 * 1024);
}

TEST(MemoryPlan, AChainNeedsRoomForTwo) {
    const std::vector<PlannedBlock> chain{{128, 0, 1}, {128, 1, 2}, {128, 2, 3}, {64, 3, 4}, {64, 3, 4}};
    EXPECT_EQ(plan_memory(chain).bytes, 256);
}

}  // namespace
}  // namespace graphstep
