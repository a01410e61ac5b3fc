#include "core/report/stream_report.h"

#include <spdlog/fmt/ranges.h>

#include <numeric>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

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

void add_measurements(const Capture& capture, const ScheduleStatistics& schedule, std::vector<Fact>& facts) {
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
    if (const std::optional<StreamMeasurement>& threaded = schedule.measured) {
        facts.push_back(
            {"Replay, " + count_text(threaded->streams, "stream"), measured(timing.threaded.time)});
        std::string comparison =
            fmt::format("{:.2f}x measured{}, {:.2f}x predicted", threaded->measured_speedup,
                        overlap(timing.threaded.time, timing.spread()) ? " (the spreads overlap)" : "",
                        threaded->predicted_speedup);
        if (const int cores = timing.threaded.cores;
            !capture.on_gpu() &&
            std::min(threaded->streams, schedule.concurrency) * std::int64_t{capture.environment.threads} >
                cores) {
            comparison +=
                fmt::format("; the streams shared {}, with {} for each op", count_text(cores, "core"),
                            count_text(capture.environment.threads, "thread"));
        }
        if (!capture.on_gpu() && schedule.total_work_ns < waking_ns * schedule.tasks) {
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

std::string details_text(const Statistics& statistics) {
    std::string text =
        fmt::format("\n{:<58} {:>10} {:>10} {:>7}\n", "Longest tasks", "time", "slack", "stream");
    for (const LongTask& task : statistics.schedule.longest_tasks) {
        text += fmt::format("  {:<56} {:>10} {:>10} {:>7}\n", task.op, duration_text(task.duration_ns),
                            task.slack_ns == 0 ? "critical" : duration_text(task.slack_ns), task.stream);
    }
    text += "\nLargest alive at the peak\n";
    for (const LiveStorage& storage : statistics.memory.largest_at_peak) {
        text += fmt::format("  {:<56} {:>10}\n", storage.name, bytes_text(storage.bytes));
    }
    return text;
}

}  // namespace

std::string stream_summary(const ScheduleStatistics& schedule) {
    if (schedule.tasks == 0) {
        return "No op launches work, so there is nothing to spread over streams.";
    }
    if (schedule.concurrency == 1) {
        return "100% of the work is on one chain, so more streams give at most 1.00x.";
    }
    const double share = 100 / schedule.best_speedup;
    return fmt::format("{} of the work is on one chain, so more streams give at most {:.2f}x.",
                       share >= 99.5 ? "Over 99%"
                       : share < 0.5 ? "Under 1%"
                                     : fmt::format("{:.0f}%", share),
                       schedule.best_speedup);
}

std::vector<Fact> stream_facts(const Capture& capture, const ScheduleStatistics& schedule) {
    std::vector<std::string> forecasts;
    for (const auto& [streams, speedup] : schedule.forecasts) {
        forecasts.push_back(fmt::format("{:.2f}x on {}", speedup, streams));
        if (forecasts.back().starts_with(fmt::format("{:.2f}x", schedule.best_speedup))) {
            forecasts.back() += " or more";
            break;
        }
    }
    std::vector<Fact> facts{
        {"Schedule",
         fmt::format("{} in {}, on {}{} with {}", count_text(schedule.tasks, "task"),
                     count_text(schedule.chains, "chain"), count_text(schedule.streams, "stream"),
                     schedule.cap > 0 ? fmt::format(" (capped from {})", schedule.most_streams) : "",
                     count_text(schedule.waits, "wait"))},
        {"Concurrency",
         fmt::format("at most {} could run at once", count_text(schedule.concurrency, "task"))},
        {"Total work", duration_text(schedule.total_work_ns) + (schedule.is_timed_in_replay
                                                                    ? ", timed in the one-stream replay"
                                                                    : ", timed in the recorded call")},
        {"Critical path", fmt::format("{}, through {}", duration_text(schedule.critical_path_ns),
                                      count_text(schedule.critical_tasks, "task"))},
        {"Predicted, by streams",
         fmt::format("{} (simulated, with a processor for each)", fmt::join(forecasts, ", "))}};
    if (schedule.collective_stream >= 0) {
        facts.insert(
            facts.begin() + 1,
            {"Collectives", fmt::format("{}, alone on stream {}{}", grouped_digits(schedule.collectives),
                                        schedule.collective_stream,
                                        capture.environment.job.peers == Peers::imitated
                                            ? "; imitated, so their values are made up"
                                            : "")});
    }
    add_measurements(capture, schedule, facts);
    return facts;
}

std::string peak_text(const MemoryStatistics& memory) {
    return fmt::format("{}{}, of which {} is inputs and state", bytes_text(memory.peak_bytes),
                       memory.peak_op == no_id ? "" : " at " + memory.peak_op_text,
                       bytes_text(memory.resident_bytes));
}

std::string stream_text(const Capture& capture, const Statistics& statistics, bool detailed) {
    if (statistics.schedule.tasks == 0) {
        return {};
    }
    std::vector<Fact> facts = stream_facts(capture, statistics.schedule);
    facts.push_back({"Peak memory, computed", peak_text(statistics.memory)});
    std::string text = "\n" + stream_summary(statistics.schedule) + "\n";
    for (const auto& [name, value] : facts) {
        text += fmt::format("  {:<22} {}\n", name, value);
    }
    return printable(detailed ? text + details_text(statistics) : text);
}

Json stream_json(const Capture& capture, const Statistics& statistics) {
    const ScheduleStatistics& figures = statistics.schedule;
    const ReplayTiming& timing = capture.replay_timing;
    const std::optional<std::int64_t> saved = launch_overhead_saved_ns(capture);
    Json schedule{
        {"summary", stream_summary(figures)},
        {"tasks", figures.tasks},
        {"chains", figures.chains},
        {"streams", figures.streams},
        {"waits", figures.waits},
        {"concurrency", figures.concurrency},
        {"cap", figures.cap > 0 ? Json(figures.cap) : Json()},
        {"collective_stream", figures.collective_stream < 0 ? Json() : Json(figures.collective_stream)},
        {"times_from", figures.is_timed_in_replay ? "replay" : "recording"},
        {"total_work_ns", figures.total_work_ns},
        {"critical_path_ns", figures.critical_path_ns},
        {"best_speedup", figures.best_speedup},
        {"launch_overhead_saved_ns", saved ? Json(*saved) : Json()},
        {"predicted", Json::array()},
        {"measured",
         {{"eager", spread_json(timing.eager)},
          {"one_stream", spread_json(timing.spread())},
          {"multi_stream", nullptr}}},
        {"slack_ns", Json::array()}};
    for (const auto& [streams, speedup] : figures.forecasts) {
        schedule["predicted"].push_back({{"streams", streams}, {"speedup", speedup}});
    }
    if (const std::optional<StreamMeasurement>& measured = figures.measured) {
        (schedule["measured"]["multi_stream"] = timing.threaded.time)
            .update({{"streams", measured->streams},
                     {"cores", timing.threaded.cores},
                     {"speedup", measured->measured_speedup},
                     {"predicted_speedup", measured->predicted_speedup},
                     {"equals_serial", timing.threaded.equals_serial}});
    }
    for (Json& slacks = schedule["slack_ns"]; const std::int64_t slack : statistics.slack_ns) {
        slacks.push_back(slack < 0 ? Json() : Json(slack));
    }

    const MemoryStatistics& profile = statistics.memory;
    Json memory{{"peak_bytes", profile.peak_bytes},
                {"peak_op", profile.peak_op == no_id ? Json() : Json(profile.peak_op)},
                {"resident_bytes", profile.resident_bytes},
                {"live_bytes", Json::array_t(statistics.live_bytes.begin(), statistics.live_bytes.end())},
                {"alive_at_peak", Json::array()}};
    for (const auto& [name, bytes, origin] : statistics.alive_at_peak) {
        memory["alive_at_peak"].push_back({{"name", name}, {"bytes", bytes}, {"origin", origin}});
    }
    return {{"schedule", std::move(schedule)}, {"memory", std::move(memory)}};
}

}  // namespace graphstep
