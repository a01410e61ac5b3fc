#include <gtest/gtest.h>

#include "core/base/text.h"
#include "tests/fuzz/targets/mutator.h"

namespace graphstep {
namespace {

/// A fuzz target, and how many inputs it can check in about a second under the sanitizers.
using TargetAndCount = std::pair<std::string, int>;
class Properties : public testing::TestWithParam<TargetAndCount> {};

TEST_P(Properties, HoldForChangedSeeds) {
    const auto& [name, count] = GetParam();
    const FuzzTarget target = fuzz_target_named(name);
    for (const std::string& seed : target.seeds) {
        ASSERT_NO_THROW(target.check(seed)) << printable(seed);
    }
    Mutator mutator(target, 1);
    int accepted = 0;
    for (int number = 0; number < count; ++number) {
        const std::string input = mutator.next_input();
        ASSERT_NO_THROW(accepted += target.accepts(input) ? 1 : 0) << printable(input);
    }
    // Otherwise the changes test only the parser's first checks, or none of them.
    EXPECT_GT(accepted, count / 20);
    EXPECT_LT(accepted, count);
}

INSTANTIATE_TEST_SUITE_P(Parsers, Properties,
                         testing::Values(TargetAndCount("capture", 200), TargetAndCount("migration", 100),
                                         TargetAndCount("events", 200), TargetAndCount("protocol", 300),
                                         TargetAndCount("trace", 200), TargetAndCount("dot", 300),
                                         TargetAndCount("nsight", 150), TargetAndCount("snapshot", 2000),
                                         TargetAndCount("slice", 2000), TargetAndCount("breakpoint", 2000),
                                         TargetAndCount("small", 600)),
                         [](const auto& row) { return row.param.first; });

}  // namespace
}  // namespace graphstep
