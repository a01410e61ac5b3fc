#include "core/export/rank_report.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/report/check_report.h"

namespace graphstep {
namespace {

constexpr std::size_t listed_meetings = 10;

Table::Cell time_or_dash(std::int64_t ns) {
    return ns == 0 ? Table::Cell{"–"} : time_cell(ns);
}

Table::Cell rank_cell(int rank) {
    return {fmt::format("rank {}", rank), static_cast<double>(rank)};
}

Table::Cell clock_cell(const RankClock& clock) {
    const std::int64_t ahead = clock.ahead_ns.value_or(0);
    return {clock.aligned_with == no_id ? "not aligned"
            : ahead == 0                ? "–"
                                        : (ahead > 0 ? "+" : "−") + duration_text(std::abs(ahead)),
            static_cast<double>(ahead)};
}

Json rank_json(const RankStack& stack, int member) {
    const RankClock& clock = stack.alignment.clocks[member];
    const RankLateness& rank_lateness = stack.lateness.by_rank[member];
    const Membership& membership = stack.files[member].membership;
    return {{"rank", stack.members[member].rank},
            {"file", stack.files[member].file.string()},
            {"node", membership.node},
            {"imitated", membership.peers == Peers::imitated},
            {"aligned", clock.aligned_with != no_id},
            {"start_ns", clock.start_ns},
            {"duration_ns", stack.members[member].duration_ns},
            {"clock_ahead_ns", clock.ahead_ns ? Json(*clock.ahead_ns) : Json()},
            {"spread_ns", clock.spread_ns},
            {"collectives", stack.members[member].calls.size()},
            {"matched", rank_lateness.matched},
            {"late_in", rank_lateness.late_in},
            {"late_ns", rank_lateness.late_ns},
            {"longest_ns", rank_lateness.longest_ns},
            {"waited_ns", rank_lateness.waited_ns},
            {"compared_ns", rank_lateness.compared_ns}};
}

Json meeting_json(const RankStack& stack, std::size_t index) {
    const MatchedCollective& collective = stack.alignment.collectives[index];
    const Delay& delay = stack.lateness.delays[index];
    Json ranks = Json::array();
    std::ranges::transform(collective.arrivals, std::back_inserter(ranks),
                           [&](const Arrival& arrival) { return stack.members[arrival.member].rank; });
    return {{"kind", collective.call.kind},
            {"group", collective.call.group.empty() ? Json() : Json(collective.call.group)},
            {"elements", collective.call.elements == no_id ? Json() : Json(collective.call.elements)},
            {"ranks", std::move(ranks)},
            {"start_ns", collective.time().start_ns},
            {"end_ns", collective.time().end_ns()},
            {"last_rank", delay.late_ns > 0 ? Json(stack.members[delay.member].rank) : Json()},
            {"late_ns", delay.late_ns},
            {"own_ns", delay.own_ns}};
}

}  // namespace

std::string stack_title(const RankStack& stack) {
    return (std::ssize(stack.members) < stack.world_size ? grouped_digits(stack.members.size()) + " of "
                                                         : "") +
           count_text(stack.world_size, "rank");
}

std::string alignment_text(const RankStack& stack) {
    const std::size_t collectives = stack.alignment.collectives.size();
    const std::int64_t spread = std::ranges::max(stack.alignment.clocks, {}, &RankClock::spread_ns).spread_ns;
    return collectives == 0 ? ""
           : collectives == 1
               ? "Ranks are aligned on the end of 1 collective."
               : fmt::format("Ranks are aligned on the ends of {}, which typically agree within {}.",
                             count_text(collectives, "collective"),
                             duration_text(std::max<std::int64_t>(spread, 1)));
}

std::vector<std::string> stack_sentences(const RankStack& stack, bool with_files) {
    std::vector<std::string> sentences = stack.notes(with_files);
    for (std::string& sentence : sentences) {
        sentence.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(sentence.front())));
        sentence += sentence.ends_with('?') ? "" : ".";
    }
    return sentences;
}

Table rank_table(const RankStack& stack) {
    const bool has_clocks = stack.files.front().kind == FileKind::trace;
    const bool has_nodes =
        std::ranges::any_of(stack.files, [](const RankFile& rank) { return !rank.membership.node.empty(); });
    Table table{stack_title(stack)};
    table.columns = {{"Rank", "rank"},
                     {"File", "file"},
                     {"Collectives", "collectives", true},
                     {"Matched", "matched", true},
                     {"Late to", "late_in", true},
                     {"Late by", "late_ns", true},
                     {"At most", "longest_ns", true},
                     {"Waited", "waited_ns", true}};
    if (has_clocks) {
        table.columns.push_back({"Clock ahead", "clock_ahead_ns", true});
    }
    if (has_nodes) {
        table.columns.insert(table.columns.begin() + 1, {"Node", "node"});
    }
    for (int member = 0; member < std::ssize(stack.members); ++member) {
        const RankLateness& rank_lateness = stack.lateness.by_rank[member];
        const RankFile& rank = stack.files[member];
        std::vector<Table::Cell>& cells =
            table.rows.emplace_back().cells = {rank_cell(rank.membership.rank),
                                               {rank.file.filename()},
                                               count_cell(std::ssize(stack.members[member].calls)),
                                               count_cell(rank_lateness.matched),
                                               count_cell(rank_lateness.late_in),
                                               time_or_dash(rank_lateness.late_ns),
                                               time_or_dash(rank_lateness.longest_ns),
                                               time_or_dash(rank_lateness.waited_ns)};
        if (has_clocks) {
            cells.push_back(clock_cell(stack.alignment.clocks[member]));
        }
        if (has_nodes) {
            cells.insert(cells.begin() + 1, {rank.membership.node});
        }
    }
    if (const std::string method = alignment_text(stack); !method.empty()) {
        table.notes.push_back(method);
    }
    return table;
}

Table collective_table(const RankStack& stack) {
    Table table{"Matched collectives, the longest delay first"};
    table.columns = {
        {"No.", "number"},           {"Collective", "collective"},   {"Ranks", "ranks", true},
        {"At", "start_ns", true},    {"Lasts", "duration_ns", true}, {"Last to come", "last_rank"},
        {"Late by", "late_ns", true}};
    for (int index = 0; index < std::ssize(stack.alignment.collectives); ++index) {
        const MatchedCollective& collective = stack.alignment.collectives[index];
        const CollectiveCall& call = collective.call;
        const Delay& delay = stack.lateness.delays[index];
        Table::Cell last =
            delay.late_ns > 0 ? rank_cell(stack.members[delay.member].rank) : Table::Cell{"–", -1};
        last.text += 2 * delay.own_ns < delay.late_ns ? ", held up itself" : "";
        table.rows.push_back(
            {{{std::to_string(index + 1), static_cast<double>(index + 1)},
              {call.kind + (call.elements == no_id ? "" : " of " + grouped_digits(call.elements)) +
               (call.group.empty() || call.group == "0" ? "" : " in group " + call.group)},
              count_cell(std::ssize(collective.arrivals)),
              time_cell(collective.time().start_ns),
              time_cell(collective.time().duration_ns),
              std::move(last),
              time_or_dash(delay.late_ns)}});
    }
    std::ranges::stable_sort(table.rows, std::greater(),
                             [](const Table::Row& row) { return row.cells.back().number; });
    return table;
}

std::string stack_text(const RankStack& stack) {
    std::string text = findings_text({.options = {.folder = stack.folder}, .findings = stack.findings}) +
                       stack.lateness.summary + "\n\n";
    Table ranks = rank_table(stack);
    std::ranges::copy(stack_sentences(stack), std::back_inserter(ranks.notes));
    text += table_text(ranks);
    return stack.alignment.collectives.empty()
               ? text
               : text + "\n" + table_text(collective_table(stack).shortened(listed_meetings));
}

Json stack_json(const RankStack& stack) {
    const int straggler = stack.lateness.straggler;
    Json json{{"kind", "job"},
              {"world_size", stack.world_size},
              {"summary", stack.lateness.summary},
              {"straggler", straggler == no_id ? Json() : Json(stack.members[straggler].rank)},
              {"absent_ranks", stack.absent_ranks()},
              {"warnings", stack.notes()},
              {"ranks", Json::array()},
              {"collectives", Json::array()},
              {"findings", Json::array()}};
    for (int member = 0; member < std::ssize(stack.members); ++member) {
        json["ranks"].push_back(rank_json(stack, member));
    }
    for (std::size_t index = 0; index < stack.alignment.collectives.size(); ++index) {
        json["collectives"].push_back(meeting_json(stack, index));
    }
    std::ranges::transform(stack.findings, std::back_inserter(json["findings"]), finding_json);
    return json;
}

}  // namespace graphstep
