#include "core/export/trace_report.h"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/timeline/activity.h"

namespace graphstep {
namespace {

constexpr std::size_t listed_names = 10;
constexpr std::size_t most_names_in_a_range = 20'000;

std::int64_t skipped_events(const Timeline& timeline) {
    std::int64_t total = 0;
    for (const auto& [reason, count] : timeline.skipped) {
        total += count;
    }
    return total;
}

Occupancy activity_of(const Timeline& timeline, SectionId section) {
    return sweep_activity(timeline, counted_rows(timeline, section, false),
                          {0, timeline.sections[section].duration_ns});
}

std::string activity_text(const Occupancy& activity, std::int64_t duration_ns) {
    return fmt::format("busy {} ({}), idle {}, overlap {}", duration_text(activity.busy_ns),
                       share_cell(activity.busy_ns, duration_ns).text,
                       duration_text(duration_ns - activity.busy_ns), duration_text(activity.overlap_ns));
}

void add_section_rows(const Arrangement& arrangement, const Band& heading, Interval range, bool named,
                      Table& table) {
    const Timeline& timeline = arrangement.timeline_of(heading);
    const auto rows = [&](bool nested) {
        return arrangement.shown_among(heading.file, counted_rows(timeline, heading.section, nested));
    };
    const Interval own = arrangement.part_within(heading, range);
    if (own.duration_ns == 0 && timeline.sections[heading.section].duration_ns > 0) {
        return;
    }
    const Occupancy activity = sweep_activity(timeline, rows(false), own);
    table.notes.push_back(fmt::format(
        "{}{}: {}.", heading.name,
        own.duration_ns < range.duration_ns ? ", for " + duration_text(own.duration_ns) + " of it" : "",
        activity_text(activity, own.duration_ns)));
    std::vector<NameTotal> totals = totals_by_name(timeline, rows(true), own);
    if (totals.size() > most_names_in_a_range) {
        table.notes.push_back(fmt::format("Of {}, the {} with the most time are listed.",
                                          count_text(totals.size(), "name"),
                                          grouped_digits(most_names_in_a_range)));
        totals.resize(most_names_in_a_range);
    }
    for (const NameTotal& total : totals) {
        const Label label = timeline.labels[total.label];
        Table::Row& row = table.rows.emplace_back();
        row.cells = {{std::string(label.title)},
                     {std::string(name_of(label.kind))},
                     count_cell(total.count),
                     time_cell(total.total_ns),
                     share_cell(total.total_ns, own.duration_ns),
                     time_cell(total.mean_ns()),
                     time_cell(total.longest_ns)};
        if (named) {
            row.cells.insert(row.cells.begin() + 1, {heading.name});
        }
        row.full_name = label.name;
    }
    number_repeated_names(std::span(table.rows).last(totals.size()));
}

}  // namespace

Json trace_json(const Timeline& timeline) {
    const TimelineCounts counts = count_slices(timeline);
    Json json{{"kind", "timeline"},
              {"environment", timeline.caption},
              {"slices", counts.slices},
              {"kernels", counts.kernels},
              {"memcpys", counts.memcpys},
              {"memsets", counts.memsets},
              {"streams", counts.streams},
              {"graph_launches", counts.graph_launches},
              {"kernel_time_ns", counts.kernel_time_ns},
              {"duration_ns", timeline.duration_ns},
              {"skipped", skipped_events(timeline)},
              {"skipped_by_reason", timeline.skipped},
              {"warnings", timeline.warnings},
              {"sections", Json::array()}};
    for (const ArrowKind kind : arrow_kinds) {
        json["arrows"][name_of(kind)] = timeline.arrows.at(static_cast<int>(kind)).size();
    }
    for (SectionId id = 0; id < std::ssize(timeline.sections); ++id) {
        const Section& section = timeline.sections[id];
        const Occupancy activity = activity_of(timeline, id);
        Json lanes = Json::array();
        std::ranges::transform(section.lanes, std::back_inserter(lanes),
                               [&](LaneId lane) { return timeline.lanes[lane].name; });
        json["sections"].push_back({{"name", section.name},
                                    {"method", section.method},
                                    {"duration_ns", section.duration_ns},
                                    {"busy_ns", activity.busy_ns},
                                    {"overlap_ns", activity.overlap_ns},
                                    {"lanes", std::move(lanes)}});
    }
    return json;
}

std::string trace_text(const TimelinePtr& trace) {
    const Timeline& timeline = *trace;
    std::string text = fmt::format("{}: a trace of {}\n{}\n{}\n", one_line(timeline.title),
                                   duration_text(timeline.duration_ns), one_line(timeline.caption),
                                   counts_sentence(timeline));
    if (const Table streams = stream_table(timeline); !streams.rows.empty()) {
        text += "\n" + table_text(streams);
    }
    const Arrangement whole({trace}, {}, Medium::data);
    Table names = range_table(whole, whole.extent());
    names.title = "Where the time goes";
    names.notes.clear();
    return text + "\n" + table_text(names.shortened(listed_names));
}

std::string counts_sentence(const Timeline& timeline) {
    const TimelineCounts counts = count_slices(timeline);
    if (counts.streams == 0) {
        return count_text(counts.slices, "slice") + ", and no GPU work.";
    }
    return fmt::format("{}; {} taking {}, {} and {}, on {}{}.", count_text(counts.slices, "slice"),
                       count_text(counts.kernels, "kernel"), duration_text(counts.kernel_time_ns),
                       count_text(counts.memcpys, "memcpy"), count_text(counts.memsets, "memset"),
                       count_text(counts.streams, "stream"),
                       counts.graph_launches == 0
                           ? ""
                           : "; " + count_text(counts.graph_launches, "graph launch", "graph launches"));
}

std::vector<std::string> import_notes(const Timeline& timeline) {
    std::vector<std::string> notes = timeline.warnings;
    std::vector<std::string> reasons;
    reasons.reserve(timeline.skipped.size());
    for (const auto& [reason, count] : timeline.skipped) {
        reasons.push_back(fmt::format("{} ({})", reason, grouped_digits(count)));
    }
    if (!reasons.empty()) {
        notes.push_back(fmt::format("{} skipped: {}",
                                    count_text(skipped_events(timeline), "event was", "events were"),
                                    fmt::join(reasons, ", ")));
    }
    return notes;
}

Table range_table(const Arrangement& arrangement, Interval range) {
    const auto is_shown_heading = [](const Band& band) { return band.is_heading() && !band.hidden; };
    const bool named = std::ranges::count_if(arrangement.bands, is_shown_heading) > 1;
    Table table{fmt::format("{}, from {} to {}", duration_text(range.duration_ns),
                            duration_text(range.start_ns), duration_text(range.end_ns()))};
    table.columns = {{"Name", "name"},
                     {"Kind", "kind"},
                     {"Count", "count", true},
                     {"Total", "total_ns", true},
                     {"Share", "share_percent", true},
                     {"Mean", "mean_ns", true},
                     {"Longest", "longest_ns", true}};
    if (named) {
        table.columns.insert(table.columns.begin() + 1, {"In", "section"});
    }
    for (const Band& band : arrangement.bands) {
        if (is_shown_heading(band)) {
            add_section_rows(arrangement, band, range, named, table);
        }
    }
    return table;
}

Table stream_table(const Timeline& timeline) {
    Table table{"Streams",
                {},
                {{"Lane", "lane"},
                 {"Events", "events", true},
                 {"Busy", "busy_ns", true},
                 {"Share", "share_percent", true}}};
    for (SectionId id = 0; id < std::ssize(timeline.sections); ++id) {
        const Section& section = timeline.sections[id];
        const std::string prefix = section.name.empty() ? "" : section.name + ", ";
        const std::size_t before = table.rows.size();
        for (const LaneId lane : section.lanes) {
            const std::vector<RowId> rows = timeline.work_rows_of(lane);
            if (timeline.lanes[lane].kind == LaneKind::stream && !rows.empty()) {
                std::int64_t events = 0;
                std::ranges::for_each(rows, [&](RowId row) { events += std::ssize(timeline.slices(row)); });
                const std::int64_t busy = sweep_activity(timeline, rows, {0, section.duration_ns}).busy_ns;
                table.rows.push_back({{{prefix + timeline.lanes[lane].name},
                                       count_cell(events),
                                       time_cell(busy),
                                       share_cell(busy, section.duration_ns)}});
            }
        }
        if (table.rows.size() > before) {
            table.notes.push_back(fmt::format("{}{} streams together: {}.", prefix,
                                              prefix.empty() ? "All" : "all",
                                              activity_text(activity_of(timeline, id), section.duration_ns)));
        }
        if (!section.critical_path.empty()) {
            table.notes.push_back(fmt::format(
                "{}{} path: {}.", prefix, prefix.empty() ? "Critical" : "critical", section.critical_path));
        }
    }
    return table;
}

Json dump_json(const GraphDump& dump, bool with_nodes) {
    Json json{
        {"kind", "graph"}, {"nodes", dump.nodes.size()}, {"edges", dump.edges}, {"warnings", dump.warnings}};
    std::set<std::string_view> graphs;
    std::map<std::string_view, int> kinds;
    for (const GraphDump::Node& node : dump.nodes) {
        graphs.insert(node.graph);
        ++kinds[name_of(node.cuda.kind)];
        if (with_nodes) {
            Json needs = Json::array();
            std::ranges::transform(node.cuda.needs, std::back_inserter(needs),
                                   [&](int need) { return dump.nodes[need].id; });
            json["node_list"].push_back({{"id", node.id},
                                         {"graph", node.graph},
                                         {"kind", name_of(node.cuda.kind)},
                                         {"title", node.title()},
                                         {"name", node.cuda.name},
                                         {"size", node.size_text()},
                                         {"needs", std::move(needs)},
                                         {"children", node.children}});
        }
    }
    json["graphs"] = graphs.size();
    json["kinds"] = kinds;
    return json;
}

Table dump_table(const GraphDump& dump) {
    Table table{fmt::format("{}: a CUDA graph of {} and {}", dump.title,
                            count_text(dump.nodes.size(), "node"), count_text(dump.edges, "edge")),
                {},
                {{"Name", "name"}, {"Kind", "kind"}, {"Count", "count", true}}};
    std::map<std::pair<CudaNodeKind, std::string_view>, std::size_t> places;
    for (const GraphDump::Node& node : dump.nodes) {
        const auto [place, is_new] = places.try_emplace({node.cuda.kind, node.cuda.name}, table.rows.size());
        if (is_new) {
            table.rows.push_back(
                {{{node.title()}, {std::string(name_of(node.cuda.kind))}, {}}, node.cuda.name});
        }
        Table::Cell& count = table.rows[place->second].cells.back();
        count = count_cell(static_cast<std::int64_t>(count.number) + 1);
    }
    std::ranges::stable_sort(table.rows, std::greater(),
                             [](const Table::Row& row) { return row.cells.back().number; });
    return table;
}

std::string dump_text(const GraphDump& dump, bool with_nodes) {
    Table table = dump_table(dump);
    if (!with_nodes) {
        return table_text(table.shortened(2 * listed_names));
    }
    table.columns = {{"Node"}, {"Name"}, {"Size"}, {"After"}};
    table.rows.clear();
    for (const GraphDump::Node& node : dump.nodes) {
        std::vector<std::string_view> needs;
        std::ranges::transform(node.cuda.needs, std::back_inserter(needs),
                               [&](int need) { return std::string_view(dump.nodes[need].id); });
        table.rows.push_back({{{node.id},
                               {fmt::format("{} {}", node.title(), fmt::join(node.children, ", "))},
                               {node.size_text()},
                               {fmt::format("{}", fmt::join(needs, ", "))}}});
    }
    return table_text(table);
}

}  // namespace graphstep
