#include <gtest/gtest.h>

#include <random>

#include "core/analysis/diff/alignment.h"
#include "core/analysis/diff/run_diff.h"
#include "tests/core/fixtures.h"

namespace graphstep {
namespace {

using Keys = std::vector<std::uint64_t>;

Keys random_keys(std::mt19937& random, std::size_t size, unsigned alphabet) {
    Keys keys(size);
    std::ranges::generate(keys, [&] { return random() % alphabet; });
    return keys;
}

/// Fails unless partners are equal and in order.
int matched(const Keys& left, const Keys& right) {
    const std::vector<std::int32_t> partners = align(left, right);
    int count = 0;
    int previous = -1;
    for (std::size_t index = 0; index < left.size(); ++index) {
        if (partners[index] >= 0) {
            EXPECT_GT(partners[index], previous);
            EXPECT_EQ(left[index], right.at(partners[index]));
            previous = partners[index];
            ++count;
        }
    }
    return count;
}

int longest_common_subsequence(const Keys& left, const Keys& right) {
    std::vector<int> row(right.size() + 1);
    for (const std::uint64_t key : left) {
        const std::vector<int> above = row;
        for (std::size_t column = 0; column < right.size(); ++column) {
            row[column + 1] =
                key == right[column] ? above[column] + 1 : std::max(above[column + 1], row[column]);
        }
    }
    return row.back();
}

std::vector<std::string> changes(const CaptureBuilder& builder) {
    const RunDiff diff = diff_runs({&builder.capture, 0}, {&builder.capture, 1});
    std::vector<std::string> texts;
    texts.reserve(diff.hunks.size());
    for (const Hunk& hunk : diff.hunks) {
        texts.push_back(std::string(name_of(hunk.kind)) + ": " + diff.describe(hunk));
    }
    return texts;
}

TEST(Alignment, IsALongestMatchWhenNoKeyIsUnique) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    for (int round = 0; round < 300; ++round) {
        const Keys left = random_keys(random, 40 + random() % 60, 3);
        const Keys right = random_keys(random, 40 + random() % 60, 3);
        ASSERT_EQ(matched(left, right), longest_common_subsequence(left, right));
    }
}

TEST(Alignment, StaysValidOnUnrelatedAndEmptyRuns) {
    std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
    for (const std::size_t size : {0, 1, 7, 3000}) {
        for (const unsigned alphabet : {1, 50, 100'000}) {
            const Keys left = random_keys(random, size, alphabet);
            const Keys right = random_keys(random, 1000, alphabet);
            EXPECT_LE(matched(left, right), longest_common_subsequence(left, right));
            EXPECT_EQ(matched(right, right), 1000);
        }
    }
}

TEST(Alignment, FindsEveryOpOfALongRunThatLostScatteredOnes) {
    std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
    const Keys left = random_keys(random, 100'000, 300);
    Keys right;
    std::ranges::copy_if(left, std::back_inserter(right),
                         [&](std::uint64_t /*key*/) { return random() % 20 != 0; });
    EXPECT_GT(matched(left, right), 0.999 * static_cast<double>(right.size()));
}

TEST(RunDiff, FoldsTheRepeatsOfAWhileLoop) {
    CaptureBuilder builder;
    for (const int trips : {5, 7}) {
        builder.run().op("neg", 1).op("gt", 2);
        for (int trip = 0; trip < trips; ++trip) {
            builder.op("mul", 3).op("add", 3).op("gt", 2);
        }
        builder.op("sum", 4);
    }
    EXPECT_EQ(changes(builder), (std::vector<std::string>{"equal: 17 equal ops",
                                                          "structure: a loop of 3 ops ran 5 times, then 7",
                                                          "equal: 1 equal op"}));
}

TEST(RunDiff, SeparatesKindsOfChangeAndIgnoresRenumbering) {
    CaptureBuilder builder;
    builder.run().op("mul", 2, {0.5}).op("exp", 3, {std::nan("")}).op("unique", 4, {}, 3);
    builder.run().op("relu", 1).op("mul", 2, {0.25}).op("exp", 3, {std::nan("")}).op("unique", 4, {}, 2);
    EXPECT_EQ(changes(builder),
              (std::vector<std::string>{"structure: only the second ran relu",
                                        "constant: mul takes other=0.5, then 0.25", "equal: 1 equal op",
                                        "shape: unique gives float32[3], then float32[2]"}));
}

TEST(RunDiff, TellsTheSameOpApartByModuleAndLine) {
    CaptureBuilder builder;
    builder.run().op("mm", 1, {}, 4, "a").op("sum", 2).op("relu", 3);
    builder.run().op("mm", 1, {}, 4, "b").op("sum", 2).op("relu", 4);
    EXPECT_EQ(diff_runs({&builder.capture, 0}, {&builder.capture, 1}).partners,
              (std::vector<OpId>{no_id, 1, no_id}));
}

}  // namespace
}  // namespace graphstep
