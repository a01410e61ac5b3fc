#include "core/export/html_report.h"

#include <spdlog/fmt/ranges.h>

#include "core/analysis/imitation.h"
#include "core/base/installation.h"
#include "core/base/text.h"
#include "core/export/rank_report.h"
#include "core/export/trace_report.h"
#include "core/report/coverage_report.h"
#include "core/report/stream_report.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr std::size_t most_report_rows = 200;
constexpr std::size_t most_report_kernels = 30;
constexpr std::string_view page_style = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; max-width: 1040px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; margin-bottom: .2em; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin-top: 2em; padding-bottom: .2em; border-bottom: 1px solid #d8dce3; }
h3 { font-size: 1em; margin: .3em 0; }
p { margin: .4em 0; overflow-wrap: anywhere; }
.muted { color: #5b6474; font-weight: normal; }
.box { border-left: 4px solid #98a1b0; background: #f4f5f8; padding: .5em 1em; margin: 1em 0; break-inside: avoid; }
.good { border-color: #1d7d46; background: #e6f5ec; }
.error { border-color: #c02b2b; background: #fdecec; }
.warning { border-color: #b26b00; background: #fff5dc; }
pre { background: #fff; padding: .4em .6em; white-space: pre-wrap; overflow-wrap: anywhere; margin: .4em 0; }
table { border-collapse: collapse; width: 100%; font-size: .9em; margin: .6em 0; }
th, td { text-align: left; padding: .25em .6em; border-bottom: 1px solid #e3e6ec; vertical-align: top; }
td[title] { overflow-wrap: anywhere; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.bar { height: 5px; margin: 3px 0; background: #98a1b0; }
.bar + .bar { background: #0072b2; }
.timeline svg { width: 100%; height: auto; }
.graph { max-height: 85vh; overflow: auto; text-align: center; border: 1px solid #e3e6ec; }
@media print { .graph { max-height: none; } .graph svg { max-width: 100%; height: auto; } }
)";

std::string as_html(std::string_view text) {
    std::string markup;
    for (const char character : valid_utf8(printable(text))) {
        const bool is_special = std::string_view("<>&\"'").find(character) != std::string_view::npos;
        markup += is_special ? fmt::format("&#{};", static_cast<int>(character)) : std::string(1, character);
    }
    return markup;
}

std::string element(std::string_view tag, std::string_view text, std::string_view style = {}) {
    return fmt::format("<{0}{1}>{2}</{0}>\n", tag, style.empty() ? "" : fmt::format(" class=\"{}\"", style),
                       as_html(text));
}

std::string picture_section(std::string_view title, std::string_view style, std::string_view svg) {
    return svg.empty() ? ""
                       : fmt::format("{}<div class=\"{}\">{}</div>\n", element("h2", title), style,
                                     svg.substr(svg.find("<svg")));
}

std::string finding_box(const Capture& capture, const Finding& finding) {
    const Frame* place = user_frame(finding.stack);
    std::string box = fmt::format(
        "<div class=\"box {}\"><h3>{} <span class=\"muted\">{}</span></h3>\n", name_of(finding.severity),
        as_html(finding.rule),
        as_html(fmt::format("{}, {}{}{}", name_of(finding.severity),
                            finding.evidence == Evidence::predicted ? "predicted for a GPU" : "observed",
                            place != nullptr ? ", at " + place->short_location() : "",
                            finding.module.empty() ? "" : " in " + finding.module)));
    if (const std::string code = place != nullptr ? source_line(capture, place->file, place->line) : "";
        !code.empty()) {
        box += element("pre", trimmed(code));
    }
    box += element("p", finding.message);
    for (const Consequence& consequence : finding.consequences) {
        box += element("p", "• " + consequence_text(consequence));
    }
    box += "<p><b>Fix:</b> " + as_html(finding.fix) + "</p>\n";
    std::string stack;
    for (const Frame& frame : finding.stack) {
        stack += frame.library ? "" : fmt::format("{} in {}\n", frame.short_location(), frame.function);
    }
    return box +
           (stack.empty() ? "" : "<details><summary>Stack</summary>" + element("pre", stack) + "</details>") +
           "</div>\n";
}

std::string verdict_and_findings(const Capture& capture) {
    const Environment& environment = capture.environment;
    std::string part = element("p",
                               fmt::format("{}; PyTorch {}, Python {}, graphstep {}", machine_text(capture),
                                           environment.torch, environment.python, environment.graphstep),
                               "muted");
    if (const std::string rank = rank_text(environment.job); !rank.empty()) {
        part += element("p", rank + ".", environment.job.peers == Peers::imitated ? "box warning" : "muted");
    }
    part += fmt::format("<div class=\"box {}\">{}{}</div>\n",
                        capture.verdict == Verdict::replayable    ? "good"
                        : capture.verdict == Verdict::not_checked ? "warning"
                                                                  : "error",
                        element("h3", verdict_title(capture.verdict)), element("p", verdict_reason(capture)));
    part += element("h2", "Findings") + (capture.findings.empty() ? element("p", "There are none.") : "");
    for (const Finding& finding : capture.findings) {
        part += finding_box(capture, finding);
    }
    part += capture.replayable_parts.empty() ? "" : element("h3", "Replayable submodules");
    for (const ReplayablePart& submodule : capture.replayable_parts) {
        part += element("p", part_text(submodule));
    }
    return part;
}

std::string capture_streams(const Capture& capture, std::optional<int> cap) {
    const StreamAnalysis analysis(capture, cap.value_or(capture.options.streams));
    const ScheduleStatistics schedule = schedule_statistics(capture, analysis);
    std::string part = element("h2", "Streams") + element("p", stream_summary(schedule));
    if (analysis.graph.tasks.empty()) {
        return part;
    }
    std::vector<Fact> facts = stream_facts(capture, schedule);
    facts.push_back(
        {"Peak memory, computed", peak_text(memory_statistics(capture, memory_profile(capture.main())))});
    part += "<table>\n";
    for (const auto& [name, value] : facts) {
        part += "<tr>" + element("th", name) + element("td", value) + "</tr>\n";
    }
    return part + "</table>\n";
}

std::string import_summary(const OpenedFile& opened_file) {
    std::string part =
        opened_file.dump
            ? ""
            : element("p", opened_file.timeline->title + ": " + opened_file.timeline->caption, "muted") +
                  element("p", counts_sentence(*opened_file.timeline));
    for (const std::string& note : opened_file.notes()) {
        part += element("p", note + ".", "box warning");
    }
    return part;
}

std::string trace_tables(const ExportJob& job) {
    std::string part = element("h2", "Streams");
    for (const OpenedFile& opened_file : job.opened_files) {
        Table streams = stream_table(*opened_file.timeline).shortened(most_report_rows);
        streams.title = opened_file.timeline->title + (job.settings.range ? ", over the whole trace" : "");
        part +=
            streams.rows.empty() ? element("p", streams.title + " has no GPU streams.") : table_html(streams);
    }
    const Arrangement arrangement = job.arrange(Medium::data);
    Table names = range_table(arrangement, job.settings.range.value_or(arrangement.extent()));
    std::ranges::stable_sort(names.rows, std::greater(),
                             [](const Table::Row& row) { return row.cells.end()[-4].number; });
    return part + element("h2", "Where the time goes") + table_html(names.shortened(most_report_kernels));
}

std::string coverage_section(std::span<const FunctionCoverage> functions) {
    std::string part = functions.empty() ? "" : element("h2", "Coverage of torch.compile");
    for (const FunctionCoverage& function : functions) {
        Table reasons{.columns = {{"Reason"}, {"Where"}, {"Count", "", true}, {"Why"}}};
        for (const CoverageReason& reason : function.reasons) {
            reasons.rows.push_back({{{reason_title(reason)},
                                     {Frame{reason.file, reason.line}.short_location()},
                                     count_cell(reason.count),
                                     {reason.message}}});
        }
        Table graphs{.columns = {{"Recording"},
                                 {"Number", "", true},
                                 {"After", "", true},
                                 {"Capture"},
                                 {"Launches", "", true},
                                 {"Replays", "", true}}};
        for (const CoveredGraph& graph : function.graphs) {
            graphs.rows.push_back({{{graph.name},
                                    count_cell(graph.graph),
                                    graph.parent != no_id ? count_cell(graph.parent) : Table::Cell(),
                                    {graph.file},
                                    count_cell(graph.launches),
                                    count_cell(graph.replays)}});
        }
        part += element("h3", function.name + " at " + Frame{function.file, function.line}.short_location()) +
                element("p", coverage_summary(function)) + table_html(reasons.shortened(most_report_rows)) +
                table_html(graphs.shortened(most_report_rows));
    }
    return part;
}

/// That of the run which made the capture, if its report lies beside it.
std::string coverage_section(const OpenedFile& opened_file) {
    const std::filesystem::path folder = std::filesystem::absolute(opened_file.file).parent_path();
    if (!opened_file.capture || !is_run_report(folder)) {
        return {};
    }
    const RunReport report = read_run_report(folder);
    const bool is_listed =
        std::ranges::count(report.captures, folder / opened_file.file.filename(), &ReportedCapture::file) > 0;
    return is_listed ? coverage_section(report.coverage) : "";
}

std::string job_report(const ExportJob& job, const ReportPictures& pictures) {
    const RankStack& stack = *job.stack();
    const OpenedFile& first = job.opened_files.front();
    std::string body =
        element("p", first.timeline->caption, "muted") +
        fmt::format("<div class=\"box{}\">{}</div>\n", stack.lateness.straggler == no_id ? "" : " error",
                    element("h3", stack.lateness.summary));
    for (const std::string& sentence : stack_sentences(stack)) {
        body += element("p", sentence, "box warning");
    }
    for (const OpenedFile& opened_file : job.opened_files) {
        for (const std::string& note : opened_file.notes()) {
            body += element("p", note + ".", "box warning");
        }
    }
    body += stack.findings.empty() ? "" : element("h2", "Findings");
    for (const Finding& finding : stack.findings) {
        body += finding_box(*first.capture, finding);
    }
    body += coverage_section(first) + element("h2", "Ranks") + table_html(rank_table(stack)) +
            picture_section("Timeline", "timeline", pictures.timeline);
    if (!stack.alignment.collectives.empty()) {
        body +=
            element("h2", "Collectives") + table_html(collective_table(stack).shortened(most_report_kernels));
    }
    if (const std::optional<Table> diff = job.opened_files.size() > 1 ? job.diff_table() : std::nullopt) {
        body += element("h2", "Diff") + table_html(diff->shortened(most_report_kernels));
    }
    if (const std::optional<Table> times = job.op_time_table()) {
        body += table_html(times->shortened(most_report_kernels));
    }
    return html_page("A job: " + stack_title(stack), body);
}

}  // namespace

std::string table_html(const Table& table) {
    double longest_bar = 1;
    for (const Table::Row& row : table.rows) {
        longest_bar = table.bars ? std::max({longest_bar, row.cells[table.bars->front()].number,
                                             row.cells[table.bars->back()].number})
                                 : longest_bar;
    }
    std::string markup = "<tr>";
    for (const Table::Column& column : table.columns) {
        markup += element("th", column.title, column.numeric ? "number" : "");
    }
    markup += table.bars ? "<th style=\"width:16%\">A over B</th></tr>\n" : "</tr>\n";
    for (const Table::Row& row : table.rows) {
        markup += fmt::format("<tr><td{}>{}</td>",
                              row.full_name.empty() ? "" : " title=\"" + as_html(row.full_name) + "\"",
                              as_html(row.cells.front().text));
        for (std::size_t column = 1; column < row.cells.size(); ++column) {
            markup += element("td", row.cells[column].text, table.columns[column].numeric ? "number" : "");
        }
        if (table.bars) {
            markup += fmt::format(
                R"(<td><div class="bar" style="width:{:.1f}%"></div><div class="bar" style="width:{:.1f}%"></div></td>)",
                100 * row.cells[table.bars->front()].number / longest_bar,
                100 * row.cells[table.bars->back()].number / longest_bar);
        }
        markup += "</tr>\n";
    }
    markup = (table.title.empty() ? "" : element("h3", table.title)) +
             (table.rows.empty() ? "" : "<table>\n" + markup + "</table>\n");
    for (const std::string& note : table.notes) {
        markup += element("p", note, "muted");
    }
    return markup;
}

std::string html_page(std::string_view title, std::string_view body) {
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="generator" content="graphstep {}">
{}<style>{}</style></head><body>
{}{}</body></html>
)",
                       version(), element("title", title), page_style, element("h1", title), body);
}

std::string run_html_report(const RunReport& report) {
    std::string body = element(
        "p", report.emulated ? "It ran on the virtual GPU, and made no capture." : "It made no capture.",
        "muted");
    body += report.findings.empty() ? "" : element("h2", "Findings");
    for (const Finding& finding : report.findings) {
        body += finding_box({}, finding);
    }
    return html_page(fmt::format("{}", fmt::join(report.command, " ")),
                     body + coverage_section(report.coverage));
}

std::string html_report(const ExportJob& job, const ReportPictures& pictures) {
    if (job.stack() != nullptr) {
        return job_report(job, pictures);
    }
    const OpenedFile& first = job.opened_files.front();
    std::string body = first.capture ? verdict_and_findings(*first.capture) + coverage_section(first) : "";
    for (const OpenedFile& opened_file : job.opened_files) {
        body += opened_file.capture ? "" : import_summary(opened_file);
    }
    if (const std::optional<Table> diff = job.diff_table()) {
        body += element("h2", "Diff") +
                table_html(diff->shortened(first.capture ? most_report_rows : most_report_kernels));
    } else if (first.capture || job.opened_files.size() > 1) {
        body += element("h2", "Diff") + element("p", job.opened_files.size() > 1
                                                         ? "A diff needs two captures or two traces."
                                                         : "There is no other run to compare with.");
    }
    body += picture_section("Graph", "graph", pictures.graph) +
            picture_section("Timeline", "timeline", pictures.timeline);
    body += first.capture ? capture_streams(*first.capture, job.streams)
            : first.dump  ? element("h2", "Nodes") +
                                table_html(dump_table(first.dump->dump).shortened(most_report_rows))
                          : trace_tables(job);
    return html_page(first.dump ? first.dump->dump.title : first.timeline->short_title(), body);
}

}  // namespace graphstep
