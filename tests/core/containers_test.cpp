#include <gtest/gtest.h>

#include <random>

#include "core/base/chunked_vector.h"
#include "core/base/id_list.h"
#include "core/base/interned.h"

namespace graphstep {
namespace {

TEST(IdLists, BehaveAsVectorsDo) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    IdList list;
    std::vector<int> expected;
    for (int step = 0; step < 2000; ++step) {
        const auto place = static_cast<std::ptrdiff_t>(random() % (expected.size() + 1));
        if (random() % 6 == 0) {
            list.erase(list.begin() + place, list.end());
            expected.resize(place);
        } else {
            list.insert(list.begin() + place, step);
            expected.insert(expected.begin() + place, step);
        }
        list = IdList(list);
        ASSERT_TRUE(std::ranges::equal(list, expected)) << step;
    }
}

TEST(ChunkedVectors, ACopySharesAllButTheChunksThatItChanges) {
    const ChunkedVector<int> original(std::vector<int>(2500, 7));
    ChunkedVector<int> copy = original;
    copy.edit(1500) = 8;
    copy.push_back(9);
    EXPECT_EQ(std::ranges::count(original, 7), 2500);
    EXPECT_EQ(std::pair(copy[1500], copy.back()), std::pair(8, 9));
    EXPECT_EQ(copy.chunks()[0], original.chunks()[0]);

    copy.share_equal_chunks(original, 0, copy.size());
    EXPECT_NE(copy.chunks()[1], original.chunks()[1]);
    copy.edit(1500) = 7;
    copy.share_equal_chunks(original, 0, copy.size());
    EXPECT_EQ(copy.chunks()[1], original.chunks()[1]);
}

TEST(InternedValues, EqualOnesAreStoredOnce) {
    EXPECT_EQ(InternedString("float32").data(), InternedString(std::string("float") + "32").data());
    EXPECT_NE((InternedShape{1, 2}), (InternedShape{2, 1}));
    EXPECT_EQ(InternedString(""), InternedString());
}

}  // namespace
}  // namespace graphstep
