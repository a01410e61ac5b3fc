#include "core/export/diff_tables.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

Json side_json(const NameTotal& total) {
    return {{"count", total.count}, {"time_ns", total.total_ns}};
}

void add_step_notes(const KernelDiff& diff, Table& table) {
    if (diff.compared_steps == 0) {
        if (diff.steps[0].count + diff.steps[1].count > 0) {
            table.notes.push_back(fmt::format(
                "No steps were found in {}, so both count whole. They may cover different numbers of steps.",
                diff.steps[0].count == 0 ? "A" : "B"));
        }
        return;
    }
    table.title += fmt::format(", over {} of each", count_text(diff.compared_steps, "step"));
    for (const auto& [name, steps, all] :
         {std::tuple("A", diff.steps[0], diff.left_all), std::tuple("B", diff.steps[1], diff.right_all)}) {
        table.notes.push_back(fmt::format(
            "A step of {} lasts {}{}. It has {}, found by {}{}.", name, duration_text(steps.duration_ns),
            diff.of_gpu_work ? fmt::format(", with {} of GPU work",
                                           duration_text(static_cast<double>(all.total_ns) /
                                                         static_cast<double>(diff.compared_steps)))
                             : "",
            count_text(steps.count, "step"), steps.found_by,
            steps.left_out.count == 0 ? ""
                                      : fmt::format("; {} outside those compared took {}",
                                                    count_text(steps.left_out.count, "event"),
                                                    duration_text(steps.left_out.total_ns))));
    }
}

}  // namespace

Table kernel_diff_table(const KernelDiff& diff, const std::string& left_name, const std::string& right_name) {
    Table table{fmt::format("A is {}, B is {}", left_name, right_name)};
    table.columns = {{diff.of_gpu_work ? "Kernel" : "Slice", "name"},
                     {"Count A", "count_a", true},
                     {"Count B", "count_b", true},
                     {"Time A", "time_a_ns", true},
                     {"Time B", "time_b_ns", true},
                     {"Change", "change_ns", true}};
    table.bars = {3, 4};

    const auto time_of = [](const NameTotal& total) {
        return total.count == 0 ? Table::Cell{"–"} : time_cell(total.total_ns);
    };
    for (const KernelChange& change : diff.changes) {
        const auto more = static_cast<double>(change.change_ns());
        table.rows.push_back({{{std::string(change.label.title)},
                               count_cell(change.left.count),
                               count_cell(change.right.count),
                               time_of(change.left),
                               time_of(change.right),
                               {(more > 0   ? "+"
                                 : more < 0 ? "−"
                                            : "") +
                                    duration_text(std::abs(more)),
                                more}},
                              std::string(change.label.name)});
    }
    number_repeated_names(table.rows);
    table.notes.push_back(
        fmt::format("In all, A has {} taking {}, and B has {} taking {}.",
                    count_text(diff.left_all.count, "event"), duration_text(diff.left_all.total_ns),
                    grouped_digits(diff.right_all.count), duration_text(diff.right_all.total_ns)));
    add_step_notes(diff, table);
    if (diff.left.caption != diff.right.caption) {
        table.notes.push_back(fmt::format("A: {} B: {}", diff.left.caption, diff.right.caption));
    }
    return table;
}

Json kernel_diff_json(const KernelDiff& diff, const std::string& left_name, const std::string& right_name) {
    Json json{{"different", diff.different()},
              {"left", side_json(diff.left_all)},
              {"right", side_json(diff.right_all)},
              {"counts", {{"count", diff.changed_counts()}, {"time", diff.changed_times()}}},
              {"kernels", Json::array()}};
    json["left"]["name"] = left_name;
    json["right"]["name"] = right_name;
    json["compared_steps"] = diff.compared_steps;
    for (const auto& [side, steps] : {std::pair("left", diff.steps[0]), std::pair("right", diff.steps[1])}) {
        json[side].update({{"steps", steps.count},
                           {"steps_found_by", steps.found_by},
                           {"step_ns", steps.duration_ns},
                           {"left_out", side_json(steps.left_out)}});
    }
    for (const KernelChange& change : diff.changes) {
        json["kernels"].push_back({{"name", change.label.title},
                                   {"full_name", change.label.name},
                                   {"kind", name_of(change.label.kind)},
                                   {"left", side_json(change.left)},
                                   {"right", side_json(change.right)},
                                   {"count_differs", change.left.count != change.right.count},
                                   {"time_differs", diff.time_differs(change)}});
    }
    return json;
}

std::string kernel_diff_verdict(const KernelDiff& diff) {
    const std::string limit =
        fmt::format("by more than {:g}% and {}", 100 * diff.least_share, duration_text(diff.least_ns));
    return diff.different() ? fmt::format("Different. Of {}, {} differ in count, and {} in time {}.",
                                          count_text(diff.changes.size(), "name"), diff.changed_counts(),
                                          diff.changed_times(), limit)
                            : "No difference in count, and none in time " + limit + ".";
}

Table run_diff_table(const RunDiff& diff, const std::string& left_name, const std::string& right_name) {
    Table table{fmt::format("{} ({}) against {} ({})", left_name,
                            run_name(*diff.left.capture, diff.left.index), right_name,
                            run_name(*diff.right.capture, diff.right.index))};
    table.columns = {{"Change of", "kind"},
                     {"Op", "op", true},
                     {"Where", "place"},
                     {"Code", "code"},
                     {"What differs", "message"}};
    for (const Hunk& hunk : diff.hunks) {
        if (hunk.kind == Hunk::Kind::equal) {
            continue;
        }
        const auto [side, op] = diff.first_op(hunk);
        const Frame* place = side.place(op);
        const std::string module = module_path(side.symbols(), side.run(), side.op(op).call);
        table.rows.push_back(
            {{{std::string(name_of(hunk.kind))},
              {std::to_string(op), static_cast<double>(op)},
              {(place != nullptr ? place->short_location() : "no line") +
               (module.empty() ? "" : " in " + module)},
              {place != nullptr ? std::string(trimmed(source_line(*side.capture, place->file, place->line)))
                                : ""},
              {diff.describe(hunk)}}});
    }
    table.notes.push_back(fmt::format("{} against {}{}. Tensor values were not compared.",
                                      count_text(diff.left.run().ops.size(), "op"),
                                      grouped_digits(diff.right.run().ops.size()),
                                      diff.equal() ? "; the ops, shapes and constants are the same" : ""));
    return table;
}

}  // namespace graphstep
