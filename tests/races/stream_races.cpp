// Built with ThreadSanitizer. The tasks share plain memory, so only the schedule's waits keep them from
// racing. With any argument, one wait is taken out.

#include <algorithm>
#include <random>

#include "core/streams/stream_workers.h"

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** /*argv*/) {
    using namespace graphstep;
    std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 40; ++trial) {
        Edges needs{{}, {0}, {0}, {1, 2}};
        while (std::ssize(needs) < 4 + 3 * trial) {
            const auto earlier = static_cast<TaskId>(random() % (needs.size() - 1));
            needs.push_back(
                {earlier, static_cast<TaskId>(earlier + 1 + random() % (needs.size() - 1 - earlier))});
        }
        const Edges reduced = transitive_reduction(needs);
        const std::vector<std::int64_t> times(needs.size(), 1000);
        Schedule schedule =
            trial % 2 == 0 ? assign_streams(reduced).schedule
                           : with_waits(reduced, place_on_streams(reduced, times,
                                                                  find_critical_path(reduced, times), 3));
        if (argc > 1 && trial == 0) {
            schedule.waits[3].clear();
        }
        StreamWorkers workers(std::move(schedule));
        std::vector<std::uint64_t> values(needs.size());
        const auto work = [&](TaskId task) {
            values[task] = task;
            for (const TaskId need : needs[task]) {
                values[task] = 31 * values[task] + values[need];
            }
        };
        for (TaskId task = 0; task < std::ssize(needs); ++task) {
            work(task);
        }
        const std::vector<std::uint64_t> serial = values;
        for (int round = 0; round < 5; ++round) {
            std::ranges::fill(values, 0);
            workers.run(work);
            if (values != serial) {
                return 1;
            }
        }
    }
}
