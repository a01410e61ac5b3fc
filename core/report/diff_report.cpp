#include "core/report/diff_report.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using Change = Hunk::Kind;

constexpr std::array change_kinds{Change::structure, Change::shape, Change::constant, Change::value};
constexpr std::size_t listed_places = 12;
constexpr std::size_t listed_outputs = 3;

ValueVerdict verdict_of(const DiffReport& report) {
    return classify_difference(*report.values, report.diff.left.symbols(), report.diff.left.run(),
                               &report.diff);
}

void add_place(Json& json, RunRef side, OpId op) {
    const Frame* place = op == no_id ? nullptr : side.place(op);
    json["op"] = op == no_id ? Json() : Json(op_name(side.symbols(), side.op(op)));
    json["module"] = op == no_id ? "" : module_path(side.symbols(), side.run(), side.op(op).call);
    json["file"] = place != nullptr ? Json(place->file) : Json();
    json["line"] = place != nullptr ? Json(place->line) : Json();
}

Json hunk_json(const RunDiff& diff, const Hunk& hunk) {
    Json json{{"kind", name_of(hunk.kind)},
              {"message", diff.describe(hunk)},
              {"left", {{"first_op", hunk.left.first}, {"ops", hunk.left.size()}}},
              {"right", {{"first_op", hunk.right.first}, {"ops", hunk.right.size()}}}};
    if (hunk.repeats) {
        json["repeats"] = {{"body_ops", hunk.repeats->body_ops},
                           {"left", hunk.repeats->left},
                           {"right", hunk.repeats->right}};
    }
    const auto [side, op] = diff.first_op(hunk);
    add_place(json, side, op);
    return json;
}

Json values_json(const DiffReport& report) {
    if (!report.values) {
        return {{"verdict", "not-compared"}, {"reason", report.values_skipped}};
    }
    const ValueVerdict verdict = verdict_of(report);
    Json json{{"verdict", name_of(verdict.kind)}, {"reason", verdict.reason}, {"rtol", report.tolerance.rtol},
              {"atol", report.tolerance.atol},    {"outputs", Json::array()}, {"errors", Json::array()}};
    add_place(json, report.diff.left, verdict.op);
    for (const OutputError& output : report.values->outputs) {
        const ToleranceResult result = apply_tolerance(output, report.tolerance);
        json["outputs"].push_back({{"name", output.name},
                                   {"elements", output.elements},
                                   {"differing", output.deviation.differing_elements},
                                   {"failing", result.failing},
                                   {"failing_is_exact", result.counted_all},
                                   {"largest_difference", real_to_json(output.deviation.largest)},
                                   {"worst_index", output.worst_index},
                                   {"worst_left", real_to_json(output.worst_left)},
                                   {"worst_right", real_to_json(output.worst_right)},
                                   {"smallest_tolerance", real_to_json(result.smallest_both)}});
    }
    for (const OpError& error : report.values->ops) {
        json["errors"].push_back(
            {{"op_id", error.op},
             {"difference", real_to_json(error.difference)},
             {"rounding", error.left_rounding == not_measured ? Json() : real_to_json(error.left_rounding)}});
    }
    return json;
}

/// Changes of one kind, with those on one line folded into the first.
std::string changes_text(const RunDiff& diff, Change kind) {
    std::vector<std::pair<const Hunk*, int>> groups;
    std::map<Frame, std::size_t> group_of;
    for (const Hunk& hunk : diff.hunks) {
        if (hunk.kind == kind) {
            const auto [side, op] = diff.first_op(hunk);
            const auto [entry, added] =
                group_of.try_emplace(side.place(op) != nullptr ? *side.place(op) : Frame(), groups.size());
            ++(added ? groups.emplace_back(&hunk, -1) : groups[entry->second]).second;
        }
    }
    std::string text = groups.empty() ? "" : fmt::format("\nChanges of {}\n", name_of(kind));
    for (const auto& [hunk, others] : std::span(groups).first(std::min(groups.size(), listed_places))) {
        const auto [side, op] = diff.first_op(*hunk);
        const Frame* place = side.place(op);
        const std::string module = module_path(side.symbols(), side.run(), side.op(op).call);
        text += fmt::format("  {}{}, op {}: {}{}\n", place != nullptr ? place->short_location() : "no line",
                            module.empty() ? "" : " in " + module, op, diff.describe(*hunk),
                            others > 0 ? fmt::format("; {} more on this line", others) : "");
        if (const std::string code =
                place != nullptr ? source_line(*side.capture, place->file, place->line) : "";
            !code.empty()) {
            text += fmt::format("      | {}\n", trimmed(code));
        }
    }
    return groups.size() > listed_places
               ? text + fmt::format("  and {}; --json lists all\n",
                                    count_text(groups.size() - listed_places, "more line"))
               : text;
}

std::string values_text(const DiffReport& report) {
    if (!report.values) {
        return fmt::format("\nTensor values were not compared: {}.\n", report.values_skipped);
    }
    const ValueVerdict verdict = verdict_of(report);
    std::string text =
        fmt::format("\nTensor values, {}: {}\n  {}\n",
                    report.left_replay + report.right_replay > 0 ? "each from its own inputs and state"
                                                                 : "replayed on the first's inputs",
                    name_of(verdict.kind), verdict.reason);
    const std::vector<OutputError>& outputs = report.values->outputs;
    for (const OutputError& output : std::span(outputs).first(std::min(outputs.size(), listed_outputs))) {
        text += fmt::format("  {}: {}\n", output.name, tolerance_text(output, report.tolerance));
    }
    return outputs.size() > listed_outputs
               ? text + fmt::format("  and {}; --json lists all\n",
                                    count_text(outputs.size() - listed_outputs, "more output"))
               : text;
}

}  // namespace

bool DiffReport::different() const {
    const auto fails = [&](const OutputError& output) {
        return apply_tolerance(output, tolerance).failing > 0;
    };
    const auto is_change = [&](const Hunk& hunk) {
        // Replaying both on the same inputs says more than the numbers that each read from its own.
        return hunk.kind != Change::equal && (hunk.kind != Change::value || !values);
    };
    return std::ranges::any_of(diff.hunks, is_change) ||
           (values && (verdict_of(*this).kind == ValueVerdict::Kind::real ||
                       (tolerance_binds && std::ranges::any_of(values->outputs, fails))));
}

Json DiffReport::json() const {
    Json json{
        {"different", different()},
        {"left", {{"name", left_name}, {"run", diff.left.index}, {"ops", diff.left.run().ops.size()}}},
        {"right", {{"name", right_name}, {"run", diff.right.index}, {"ops", diff.right.run().ops.size()}}},
        {"differences", Json::array()},
        {"values", values_json(*this)}};
    for (const Change kind : change_kinds) {
        json["counts"][name_of(kind)] = std::ranges::count(diff.hunks, kind, &Hunk::kind);
    }
    for (const Hunk& hunk : diff.hunks) {
        if (hunk.kind != Change::equal) {
            json["differences"].push_back(hunk_json(diff, hunk));
        }
    }
    return json;
}

std::string DiffReport::text() const {
    std::string text;
    for (const auto& [label, name, side, replay] :
         {std::tuple("first: ", left_name, diff.left, left_replay),
          std::tuple("second:", right_name, diff.right, right_replay)}) {
        text +=
            fmt::format("{} {} ({}, {})\n", label, name,
                        replay > 0 ? fmt::format("replay {}", replay) : run_name(*side.capture, side.index),
                        count_text(std::ssize(side.run().ops), "op"));
    }
    for (const Change kind : change_kinds) {
        text += changes_text(diff, kind);
    }
    text += (diff.equal() ? "\nThe ops, shapes and constants are the same.\n" : "") + values_text(*this);
    const bool rounding = values && verdict_of(*this).kind == ValueVerdict::Kind::rounding;
    return printable(text + (different() ? "\nDifferent.\n"
                             : rounding  ? "\nNo difference beyond rounding.\n"
                                         : "\nNo difference.\n"));
}

std::string why_values_cannot_be_compared(const RunDiff& diff, bool are_other_replays) {
    if (diff.left.capture == diff.right.capture && !are_other_replays) {
        return diff.left.index == diff.right.index ? "a run equals itself"
                                                   : "each run of a capture has inputs of its own";
    }
    for (const RunRef side : {diff.left, diff.right}) {
        if (side.index != side.capture->main_run) {
            return fmt::format("a file keeps the state of its capture, not of {}",
                               run_name(*side.capture, side.index));
        }
        if (!side.run().has_state && side.capture->options.remote.file.empty()) {
            return "a file was saved without tensors";
        }
    }
    return {};
}

}  // namespace graphstep
