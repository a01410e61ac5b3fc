#include "core/io/stream_report.h"

#include <spdlog/fmt/ranges.h>

#include <numeric>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr std::size_t listed_items = 8;
constexpr std::int64_t waking_ns = 30'000;

bool overlap(const Spread& first, const Spread& second) {
    return first.shortest_ns <= second.longest_ns && second.shortest_ns <= first.longest_ns;
}

std::string overhead_text(const ReplayTiming& timing, std::int64_t saved) {
    if (overlap(timing.eager, timing.spread())) {
        return "too little to tell from the spread";
    }
    return saved < 0
               ? "none: the replay is slower, by " + duration_text(-saved)
               : fmt::format("{} a call, measured, which makes the replay {:.2f}x", duration_text(saved),
                             static_cast<double>(timing.eager.median_ns) /
                                 static_cast<double>(std::max<std::int64_t>(timing.duration_ns, 1)));
}

void add_measurements(const Capture& capture, const StreamAnalysis& analysis, std::vector<Fact>& facts) {
    const ReplayTiming& timing = capture.replay_timing;
    const auto measured = [](const Spread& time) {
        return duration_text(time.median_ns) + ", " + spread_text(time);
    };
    if (timing.eager.runs > 0) {
        facts.push_back({"Eager", measured(timing.eager)});
    }
    if (timing.replays > 0 && capture.main_run == capture.captured_run()) {
        facts.push_back({"Replay, 1 stream", measured(timing.spread())});
    }
    const std::optional<StreamMeasurement> threaded = stream_measurement(capture, analysis);
    if (threaded) {
        facts.push_back(
            {"Replay, " + count_text(threaded->streams, "stream"), measured(timing.threaded.time)});
        std::string comparison =
            fmt::format("{:.2f}x measured{}, {:.2f}x predicted", threaded->measured_speedup,
                        overlap(timing.threaded.time, timing.spread()) ? " (the spreads overlap)" : "",
                        threaded->predicted_speedup);
        if (const int cores = timing.threaded.cores;
            !capture.on_gpu() && std::min(threaded->streams, analysis.assignment.concurrency) *
                                         std::int64_t{capture.environment.threads} >
                                     cores) {
            comparison +=
                fmt::format("; the streams shared {}, with {} for each op", count_text(cores, "core"),
                            count_text(capture.environment.threads, "thread"));
        }
        if (!capture.on_gpu() &&
            analysis.critical.total_work_ns < waking_ns * std::ssize(analysis.graph.tasks)) {
            comparison += "; the average task is about as short as waking a thread";
        }
        facts.push_back(
            {"Gain from streams",
             comparison +
                 (timing.threaded.equals_serial ? "" : ". Its results were NOT those of one stream")});
    }
    if (const std::optional<std::int64_t> saved = launch_overhead_saved_ns(capture)) {
        facts.push_back({"Launch overhead saved",
                         capture.options.emulated ? "not known, since the virtual GPU's times are the CPU's"
                                                  : overhead_text(timing, *saved)});
    }
}

Json spread_json(const Spread& time) {
    return time.runs > 0 ? Json(time) : Json();
}

std::string details_text(const Capture& capture, const StreamAnalysis& analysis,
                         const MemoryProfile& memory) {
    std::vector<TaskId> longest(analysis.graph.tasks.size());
    std::iota(longest.begin(), longest.end(), 0);
    std::ranges::stable_sort(longest, std::greater(),
                             [&](TaskId task) { return analysis.durations_ns[task]; });
    longest.resize(std::min(longest.size(), listed_items));
    std::string text =
        fmt::format("\n{:<58} {:>10} {:>10} {:>7}\n", "Longest tasks", "time", "slack", "stream");
    for (const TaskId task : longest) {
        const std::int64_t slack = analysis.critical.slack_ns[task];
        text +=
            fmt::format("  {:<56} {:>10} {:>10} {:>7}\n",
                        op_text(capture.symbols, capture.main(), analysis.graph.tasks[task].op),
                        duration_text(analysis.durations_ns[task]),
                        slack == 0 ? "critical" : duration_text(slack), analysis.schedule.stream_of[task]);
    }
    text += "\nLargest alive at the peak\n";
    for (const StorageId storage :
         std::span(memory.alive_at_peak).first(std::min(memory.alive_at_peak.size(), listed_items))) {
        text += fmt::format("  {:<56} {:>10}\n", storage_text(capture.symbols, capture.main(), storage),
                            bytes_text(capture.main().storages[storage].bytes));
    }
    return text;
}

}  // namespace

std::vector<Fact> stream_facts(const Capture& capture, const StreamAnalysis& analysis) {
    std::vector<std::string> forecasts;
    for (const auto& [streams, speedup] : analysis.forecasts()) {
        forecasts.push_back(fmt::format("{:.2f}x on {}", speedup, streams));
        if (forecasts.back().starts_with(fmt::format("{:.2f}x", analysis.best_speedup()))) {
            forecasts.back() += " or more";
            break;
        }
    }
    std::vector<Fact> facts{
        {"Schedule",
         fmt::format(
             "{} in {}, on {}{} with {}", count_text(std::ssize(analysis.graph.tasks), "task"),
             count_text(analysis.assignment.chains, "chain"), count_text(analysis.schedule.streams, "stream"),
             analysis.capped() ? fmt::format(" (capped from {})", analysis.assignment.schedule.streams) : "",
             count_text(analysis.schedule.wait_count(), "wait"))},
        {"Concurrency",
         fmt::format("at most {} could run at once", count_text(analysis.assignment.concurrency, "task"))},
        {"Total work",
         duration_text(analysis.critical.total_work_ns) +
             (analysis.from_replay ? ", timed in the one-stream replay" : ", timed in the recorded call")},
        {"Critical path", fmt::format("{}, through {}", duration_text(analysis.critical.length_ns),
                                      count_text(std::ssize(analysis.critical.tasks), "task"))},
        {"Predicted, by streams",
         fmt::format("{} (simulated, with a processor for each)", fmt::join(forecasts, ", "))}};
    if (const int stream = analysis.schedule.collective_stream; stream >= 0) {
        facts.insert(
            facts.begin() + 1,
            {"Collectives",
             fmt::format("{}, alone on stream {}{}",
                         grouped_digits(std::ranges::count(analysis.schedule.stream_of, stream)), stream,
                         capture.environment.job.peers == Peers::imitated
                             ? "; imitated, so their values are made up"
                             : "")});
    }
    add_measurements(capture, analysis, facts);
    return facts;
}

std::string peak_text(const Capture& capture, const MemoryProfile& memory) {
    return fmt::format(
        "{}{}, of which {} is inputs and state", bytes_text(memory.peak_bytes()),
        memory.peak_op == no_id ? "" : " at " + op_text(capture.symbols, capture.main(), memory.peak_op),
        bytes_text(memory.resident_bytes));
}

std::string stream_text(const Capture& capture, int cap, bool detailed) {
    const StreamAnalysis analysis(capture, cap);
    if (analysis.graph.tasks.empty()) {
        return {};
    }
    const MemoryProfile memory = memory_profile(capture.main());
    std::vector<Fact> facts = stream_facts(capture, analysis);
    facts.push_back({"Peak memory, computed", peak_text(capture, memory)});
    std::string text = "\n" + stream_summary(analysis) + "\n";
    for (const auto& [name, value] : facts) {
        text += fmt::format("  {:<22} {}\n", name, value);
    }
    return printable(detailed ? text + details_text(capture, analysis, memory) : text);
}

Json stream_json(const Capture& capture, int cap) {
    const Run& run = capture.main();
    const StreamAnalysis analysis(capture, cap);
    const ReplayTiming& timing = capture.replay_timing;
    const std::optional<std::int64_t> saved = launch_overhead_saved_ns(capture);
    Json schedule{
        {"summary", stream_summary(analysis)},
        {"tasks", analysis.graph.tasks.size()},
        {"chains", analysis.assignment.chains},
        {"streams", analysis.schedule.streams},
        {"waits", analysis.schedule.wait_count()},
        {"concurrency", analysis.assignment.concurrency},
        {"cap", analysis.capped() ? Json(analysis.schedule_cap) : Json()},
        {"collective_stream",
         analysis.schedule.collective_stream < 0 ? Json() : Json(analysis.schedule.collective_stream)},
        {"times_from", analysis.from_replay ? "replay" : "recording"},
        {"total_work_ns", analysis.critical.total_work_ns},
        {"critical_path_ns", analysis.critical.length_ns},
        {"best_speedup", analysis.best_speedup()},
        {"launch_overhead_saved_ns", saved ? Json(*saved) : Json()},
        {"predicted", Json::array()},
        {"measured",
         {{"eager", spread_json(timing.eager)},
          {"one_stream", spread_json(timing.spread())},
          {"multi_stream", nullptr}}},
        {"slack_ns", Json::array()}};
    for (const auto& [streams, speedup] : analysis.forecasts()) {
        schedule["predicted"].push_back({{"streams", streams}, {"speedup", speedup}});
    }
    if (const std::optional<StreamMeasurement> measured = stream_measurement(capture, analysis)) {
        (schedule["measured"]["multi_stream"] = timing.threaded.time)
            .update({{"streams", measured->streams},
                     {"cores", timing.threaded.cores},
                     {"speedup", measured->measured_speedup},
                     {"predicted_speedup", measured->predicted_speedup},
                     {"equals_serial", timing.threaded.equals_serial}});
    }
    for (Json& slacks = schedule["slack_ns"]; const TaskId task : analysis.graph.task_of_op) {
        slacks.push_back(task == no_id ? Json() : Json(analysis.critical.slack_ns[task]));
    }
    const MemoryProfile profile = memory_profile(run);
    Json memory{{"peak_bytes", profile.peak_bytes()},
                {"peak_op", profile.peak_op == no_id ? Json() : Json(profile.peak_op)},
                {"resident_bytes", profile.resident_bytes},
                {"live_bytes", profile.live_bytes},
                {"alive_at_peak", Json::array()}};
    for (const StorageId storage : profile.alive_at_peak) {
        memory["alive_at_peak"].push_back({{"name", storage_text(capture.symbols, run, storage)},
                                           {"bytes", run.storages[storage].bytes},
                                           {"origin", run.storages[storage].origin}});
    }
    return {{"schedule", std::move(schedule)}, {"memory", std::move(memory)}};
}

}  // namespace graphstep
