// Aligning two runs, beside sorting their keys. A ratio that stays level as runs grow is near-linear time.

#include "core/analysis/diff/alignment.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <random>

namespace graphstep {
namespace {

using Keys = std::vector<std::uint64_t>;

/// An inner loop of 7 ops, whose trip count varies, inside an outer loop. No key is unique.
Keys nested_loops(std::int64_t size, unsigned seed) {
    std::mt19937 random(seed);
    Keys keys;
    while (std::ssize(keys) < size) {
        for (std::uint64_t op = 0; op < 40; ++op) {
            keys.push_back(100 + op);
        }
        for (std::uint64_t op = 0, end = 7 * (2 + random() % 8); op < end; ++op) {
            keys.push_back(op % 7);
        }
    }
    return keys;
}

/// The same 200 ops in unrelated orders, which is the worst case.
Keys unrelated(std::int64_t size, unsigned seed) {
    std::mt19937 random(seed);
    Keys keys(size);
    std::ranges::generate(keys, [&] { return random() % 200; });
    return keys;
}

void aligning(benchmark::State& state, Keys (*make)(std::int64_t, unsigned)) {
    const Keys left = make(state.range(), 1);
    const Keys right = make(state.range(), 2);
    for ([[maybe_unused]] auto iteration : state) {
        benchmark::DoNotOptimize(align(left, right));
    }
}

void sorting(benchmark::State& state) {
    const Keys keys = unrelated(2 * state.range(), 1);
    for ([[maybe_unused]] auto iteration : state) {
        Keys sorted = keys;
        std::ranges::sort(sorted);
        benchmark::DoNotOptimize(sorted);
    }
}

// NOLINTBEGIN(bugprone-throwing-static-initialization)
BENCHMARK(sorting)->RangeMultiplier(10)->Range(10'000, 1'000'000);
BENCHMARK_CAPTURE(aligning, nested_loops, nested_loops)->RangeMultiplier(10)->Range(10'000, 1'000'000);
BENCHMARK_CAPTURE(aligning, unrelated, unrelated)->RangeMultiplier(10)->Range(10'000, 1'000'000);
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace
}  // namespace graphstep
