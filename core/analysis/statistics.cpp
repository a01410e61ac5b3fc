#include "core/analysis/statistics.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/trace/describe.h"

namespace graphstep {
namespace {

std::vector<LongTask> longest_tasks(const Capture& capture, const StreamAnalysis& analysis) {
    std::vector<TaskId> longest(std::min(analysis.graph.tasks.size(), listed_rows));
    std::ranges::partial_sort_copy(std::views::iota(0, static_cast<TaskId>(analysis.graph.tasks.size())),
                                   longest, [&](TaskId left, TaskId right) {
                                       return std::pair(analysis.durations_ns[left], right) >
                                              std::pair(analysis.durations_ns[right], left);
                                   });
    std::vector<LongTask> tasks;
    tasks.reserve(longest.size());
    for (const TaskId task : longest) {
        tasks.push_back({op_text(capture.symbols, capture.main(), analysis.graph.tasks[task].op),
                         analysis.durations_ns[task], analysis.critical.slack_ns[task],
                         analysis.schedule.stream_of[task]});
    }
    return tasks;
}

LiveStorage live_storage(const Capture& capture, StorageId id) {
    const Run& run = capture.main();
    return {storage_text(capture.symbols, run, id), run.storages[id].bytes, run.storages[id].origin};
}

std::vector<OperatorTotal> operator_totals(const Capture& capture) {
    const Run& run = capture.main();
    std::vector<OperatorTotal> totals;
    totals.reserve(capture.symbols.operators.size());
    for (const Operator& entry : capture.symbols.operators) {
        totals.push_back({entry.full_name()});
    }
    for (OpId op = 0; op < std::ssize(run.ops); ++op) {
        ++totals[run.ops[op].operator_id].calls;
        totals[run.ops[op].operator_id].duration_ns += run.times[op].duration_ns;
    }
    std::erase_if(totals, [](const OperatorTotal& total) { return total.calls == 0; });
    std::ranges::stable_sort(totals, std::greater(), &OperatorTotal::duration_ns);
    return totals;
}

std::vector<PortShape> port_shapes(const Run& run, const std::vector<Port>& ports) {
    std::vector<PortShape> shapes;
    shapes.reserve(ports.size());
    for (const Port& port : ports) {
        shapes.push_back({port, run.tensors[port.tensor]});
    }
    return shapes;
}

}  // namespace

ScheduleStatistics schedule_statistics(const Capture& capture, const StreamAnalysis& analysis) {
    const Schedule& schedule = analysis.schedule;
    return {.tasks = static_cast<int>(analysis.graph.tasks.size()),
            .chains = analysis.assignment.chains,
            .concurrency = analysis.assignment.concurrency,
            .streams = schedule.streams,
            .most_streams = analysis.assignment.schedule.streams,
            .waits = schedule.wait_count(),
            .collective_stream = schedule.collective_stream,
            .collectives = std::ranges::count(schedule.stream_of, schedule.collective_stream),
            .is_timed_in_replay = analysis.from_replay,
            .total_work_ns = analysis.critical.total_work_ns,
            .critical_path_ns = analysis.critical.length_ns,
            .critical_tasks = static_cast<int>(analysis.critical.tasks.size()),
            .best_speedup = analysis.best_speedup(),
            .forecasts = analysis.forecasts(),
            .measured = stream_measurement(capture, analysis),
            .longest_tasks = longest_tasks(capture, analysis),
            .cap = analysis.schedule_cap};
}

MemoryStatistics memory_statistics(const Capture& capture, const MemoryProfile& memory) {
    MemoryStatistics statistics{
        memory.peak_bytes(), memory.resident_bytes, memory.peak_op,
        memory.peak_op == no_id ? "" : op_text(capture.symbols, capture.main(), memory.peak_op)};
    for (const StorageId storage : memory.alive_at_peak | std::views::take(listed_rows)) {
        statistics.largest_at_peak.push_back(live_storage(capture, storage));
    }
    return statistics;
}

Statistics capture_statistics(const Capture& capture, int stream_cap) {
    const Run& run = capture.main();
    const StreamAnalysis analysis(capture, stream_cap);
    const MemoryProfile memory = memory_profile(run);
    Statistics statistics{.backward_ops = std::ranges::count(run.ops, true, &Op::backward),
                          .inputs = port_shapes(run, run.inputs),
                          .outputs = port_shapes(run, run.outputs),
                          .operators = operator_totals(capture),
                          .schedule = schedule_statistics(capture, analysis),
                          .memory = memory_statistics(capture, memory),
                          .live_bytes = memory.live_bytes};
    for (const Storage& storage : run.storages) {
        statistics.state_bytes += storage.origin == StorageOrigin::state ? storage.bytes : 0;
    }
    for (const TaskId task : analysis.graph.task_of_op) {
        statistics.slack_ns.push_back(task == no_id ? -1 : analysis.critical.slack_ns[task]);
    }
    for (const StorageId storage : memory.alive_at_peak) {
        statistics.alive_at_peak.push_back(live_storage(capture, storage));
    }
    return statistics;
}

}  // namespace graphstep
