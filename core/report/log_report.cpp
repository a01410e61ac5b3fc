#include "core/report/log_report.h"

#include "core/base/text.h"
#include "core/log/event_file.h"
#include "core/report/check_report.h"
#include "core/report/coverage_report.h"
#include "core/report/event_json.h"
#include "core/rules/program/event_evaluator.h"

namespace graphstep {

LogSummary summarize_log(const std::filesystem::path& path) {
    LogSummary summary;
    EventEvaluator rules(summary.names);
    read_events(path, summary.names, [&](const Event& event) {
        ++summary.counts[event_name(event)];
        if (const auto* op = event.as<OpLaunch>(); op != nullptr && op->graph != no_id) {
            ++summary.graphs[op->graph].ops;
        } else if (const auto* replay = event.as<Replay>()) {
            ++summary.graphs[replay->graph].replays;
        } else if (const auto* begin = event.as<CaptureBegin>()) {
            const Frame* const place = user_frame(summary.names.symbols, event.stack);
            summary.graphs[begin->graph].place = place != nullptr ? *place : Frame();
        } else if (const auto* gap = event.as<Gap>();
                   gap != nullptr && std::ranges::count(summary.gaps, gap->message) == 0) {
            summary.gaps.push_back(gap->message);
        }
        std::ranges::transform(rules.see(event), std::back_inserter(summary.findings),
                               &GraphFinding::finding);
    });
    summary.coverage = rules.coverage();
    for (FunctionCoverage& function : summary.coverage) {
        // Only the run's report knows under which names the captures were published.
        for (CoveredGraph& graph : function.graphs) {
            graph.file.clear();
        }
    }
    return summary;
}

Json log_json(const LogSummary& summary) {
    Json json{{"kind", "log"},
              {"format_version", newest_format_version},
              {"events", summary.counts},
              {"threads", summary.names.threads},
              {"streams", Json::array()},
              {"graphs", Json::array()},
              {"gaps", summary.gaps},
              {"coverage", summary.coverage},
              {"findings", Json::array()}};
    for (const auto& [device, is_default] : summary.names.streams) {
        json["streams"].push_back({{"device", device}, {"is_default", is_default}});
    }
    for (const auto& [id, graph] : summary.graphs) {
        json["graphs"].push_back({{"graph", id},
                                  {"file", graph.place.file},
                                  {"line", graph.place.line},
                                  {"ops", graph.ops},
                                  {"replays", graph.replays}});
    }
    std::ranges::transform(summary.findings, std::back_inserter(json["findings"]), finding_json);
    return json;
}

std::string log_text(const LogSummary& summary) {
    std::string text = fmt::format("The log of a process, with {} and {}.\n\nEvents\n",
                                   count_text(std::ssize(summary.names.threads), "thread"),
                                   count_text(std::ssize(summary.names.streams), "stream"));
    for (const auto& [name, count] : summary.counts) {
        text += fmt::format("  {:<20} {:>12}\n", name, count);
    }
    text += summary.graphs.empty() ? "" : "\nGraphs\n";
    for (const auto& [id, graph] : summary.graphs) {
        text += fmt::format("  {:<4} {}, {}, captured at {}:{}\n", id, count_text(graph.ops, "op"),
                            count_text(graph.replays, "replay"), graph.place.file, graph.place.line);
    }
    text += summary.gaps.empty() ? "" : "\nGaps\n";
    for (const std::string& gap : summary.gaps) {
        text += fmt::format("  {}\n", gap);
    }
    return printable(text) + "\n" + coverage_text(summary.coverage) +
           findings_text(
               {.options = {.folder = std::filesystem::current_path()}, .findings = summary.findings}) +
           "The verdicts, and the findings about each capture's own ops, are in the run's report.json.\n";
}

}  // namespace graphstep
