#include "core/engine/replay/timing.h"

#include <algorithm>

#include "core/base/clock.h"

namespace graphstep {
namespace {

constexpr std::size_t fewest_replays = 3;
constexpr std::size_t most_timings = 21;
constexpr std::int64_t allowance_ns = 1'000'000'000;

ReplayTiming time_once(Replayer replayer) {
    const Run& run = replayer.plan().run();
    replayer.timing = true;
    // A replay works in place; copying the state that it writes is the debugger's cost.
    for (const Op& op : run.ops) {
        for (const StorageId storage : op.writes) {
            replayer.state().memory[storage].own();
        }
    }
    ReplayTiming timing{std::vector<Interval>(run.ops.size())};
    const std::int64_t start = now_ns();
    for (Interval& time : timing.ops) {
        time.start_ns = timing.duration_ns;
        replayer.step();
        timing.duration_ns = now_ns() - start;
        time.duration_ns = timing.duration_ns - time.start_ns;
    }
    return timing;
}

}  // namespace

ReplayTiming time_replay(const Replayer& start) {
    std::vector<ReplayTiming> timings;
    const std::int64_t deadline = now_ns() + allowance_ns;
    while (timings.size() < fewest_replays || timings.size() % 2 == 0 ||
           (timings.size() < most_timings && now_ns() < deadline)) {
        timings.push_back(time_once(start));
    }
    std::ranges::sort(timings, {}, &ReplayTiming::duration_ns);
    ReplayTiming median = timings[timings.size() / 2];
    median.shortest_ns = timings.front().duration_ns;
    median.longest_ns = timings.back().duration_ns;
    median.replays = static_cast<int>(timings.size());
    return median;
}

}  // namespace graphstep
