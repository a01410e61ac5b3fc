#include "core/engine/replay/timing.h"

#include <sched.h>

#include <algorithm>

#include "core/base/clock.h"
#include "core/engine/replay/threaded_replay.h"
#include "core/engine/values/compare.h"

namespace graphstep {
namespace {

constexpr int fewest_rounds = 3;
constexpr int most_rounds = 21;
constexpr std::int64_t allowance_ns = 2'000'000'000;

/// When each op or task ran, and how long the whole took.
using Timed = std::pair<std::vector<Interval>, std::int64_t>;

// A replay works in place; copying the state that it writes is the debugger's cost.
Replayer ready_to_time(Replayer replayer) {
    replayer.purpose = Replayer::Purpose::speed;
    for (const Op& op : replayer.plan().run().ops) {
        for (const StorageId storage : op.writes) {
            replayer.state().memory[storage].own();
        }
    }
    return replayer;
}

Timed time_serial(Replayer& replayer) {
    Timed timed{std::vector<Interval>(replayer.plan().run().ops.size()), 0};
    const std::int64_t start = now_ns();
    for (Interval& time : timed.first) {
        time.start_ns = timed.second;
        replayer.step();
        timed.second = now_ns() - start;
        time.duration_ns = timed.second - time.start_ns;
    }
    return timed;
}

/// Sorts the runs, so that the median is in the middle.
Spread sort_runs(std::vector<Timed>& runs) {
    std::ranges::sort(runs, {}, &Timed::second);
    std::vector<std::int64_t> lengths(runs.size());
    std::ranges::transform(runs, lengths.begin(), &Timed::second);
    return spread_of(std::move(lengths));
}

int usable_cores() {
    cpu_set_t cores;
    return ::sched_getaffinity(0, sizeof cores, &cores) == 0
               ? CPU_COUNT(&cores)
               : static_cast<int>(std::thread::hardware_concurrency());
}

bool same_outputs(const Replayer& left, const Replayer& right) {
    return std::ranges::all_of(left.plan().run().outputs, [&](const Port& port) {
        return left.has_value(port.tensor) == right.has_value(port.tensor) &&
               (!left.has_value(port.tensor) ||
                deviation(left.value(port.tensor), right.value(port.tensor)).differing_elements == 0);
    });
}

void note_serial(ReplayTiming& timing, std::vector<Timed>& runs) {
    timing.set_spread(sort_runs(runs));
    timing.ops = runs[runs.size() / 2].first;
}

}  // namespace

void take_rounds(int most, const ReportProgress& progress, const std::function<void()>& round) {
    const std::int64_t began = now_ns();
    for (int done = 0;
         done < fewest_rounds || done % 2 == 0 || (done < most && now_ns() < began + allowance_ns); ++done) {
        progress("Timing", std::min({static_cast<double>(done) / fewest_rounds,
                                     static_cast<double>(now_ns() - began) / allowance_ns, 1.0}));
        round();
    }
}

Spread spread_of(std::vector<std::int64_t> lengths_ns) {
    std::ranges::sort(lengths_ns);
    return lengths_ns.empty() ? Spread()
                              : Spread{lengths_ns[lengths_ns.size() / 2], lengths_ns.front(),
                                       lengths_ns.back(), static_cast<int>(lengths_ns.size())};
}

void measure_times(Capture& capture, const Replayer& start, const TimeEagerCall& eager,
                   const ReportProgress& progress) {
    ReplayTiming& timing = capture.replay_timing;
    // The first replay of each kind warms its threads up, gives the times that a capped schedule is planned
    // by, and is the one whose results are compared.
    progress("Timing", 0);
    std::optional<Replayer> expected = start;
    std::vector<Timed> serial{time_serial(*expected)};
    note_serial(timing, serial);
    const StreamAnalysis analysis(capture, affordable_streams(capture.options.streams));
    std::optional<ThreadedReplay> streams;
    if (analysis.schedule.streams > 1) {
        Replayer replayer = start;
        streams.emplace(start.plan(), analysis.graph, analysis.schedule).run(replayer);
        timing.threaded.equals_serial = same_outputs(*expected, replayer);
    }
    expected.reset();
    serial.clear();

    std::vector<std::int64_t> eager_calls;
    std::vector<Timed> threaded;
    bool eager_works = eager != nullptr;
    take_rounds(most_rounds, progress, [&] {
        const std::optional<std::int64_t> call = eager_works ? eager() : std::nullopt;
        eager_works = call.has_value();
        eager_calls.push_back(call.value_or(0));
        Replayer replayer = ready_to_time(start);
        serial.push_back(time_serial(replayer));
        if (streams) {
            replayer = ready_to_time(start);
            threaded.push_back(streams->run(replayer));
        }
    });
    note_serial(timing, serial);
    timing.eager = eager_works ? spread_of(eager_calls) : Spread();
    if (streams) {
        timing.threaded.time = sort_runs(threaded);
        timing.threaded.tasks = threaded[threaded.size() / 2].first;
        timing.threaded.stream_of = streams->schedule().stream_of;
        timing.threaded.cores = usable_cores();
    }
}

}  // namespace graphstep
