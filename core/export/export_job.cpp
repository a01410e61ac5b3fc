#include "core/export/export_job.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/export/diff_tables.h"
#include "core/export/graph_text.h"
#include "core/export/html_report.h"
#include "core/export/rank_stack.h"
#include "core/export/replaceable.h"
#include "core/export/timeline_csv.h"
#include "core/report/diff_report.h"
#include "core/timeline/search.h"

namespace graphstep {
namespace {

/// The first slice of that name or, if there is none, the first whose name holds it.
std::int64_t first_start_of(const Timeline& timeline, const std::string& name) {
    std::optional<std::pair<bool, std::int64_t>> best;
    for (const LaneRow& row : timeline.rows) {
        for (const Slice& slice : row.content.slices()) {
            const Label label = timeline.labels[slice.label];
            const std::pair found(label.name != name && label.title != name, slice.time.start_ns);
            best = label.title.find(name) != std::string_view::npos || !found.first
                       ? std::min(found, best.value_or(found))
                       : best;
        }
    }
    if (!best) {
        throw InputError("{} has no slice named {} to align at", timeline.title, name);
    }
    return best->second;
}

std::optional<RunDiff> run_diff_of(const ExportJob& job) {
    const auto side = [&](int index) {
        const OpenedFile& opened_file = job.opened_files[job.sides().at(index)];
        return RunRef{opened_file.capture.get(),
                      opened_file.run == no_id ? opened_file.capture->main_run : opened_file.run};
    };
    if (side(0).index == no_id || side(1).index == no_id) {
        return std::nullopt;
    }
    return job.opened_files.size() > 1 ? diff_runs(side(0), side(1)) : diff_with_differing_run(side(0));
}

std::string diff_json_text(const ExportJob& job) {
    const std::string left = job.opened_files[job.sides()[0]].file;
    const std::string right = job.opened_files[job.sides()[1]].file;
    return json_text(
               job.opened_files.front().capture
                   ? DiffReport{.left_name = left,
                                .right_name = right,
                                .diff = *run_diff_of(job),
                                .values_skipped = "an export replays nothing"}
                         .json()
                   : kernel_diff_json(KernelDiff(job.arrange(Medium::data), job.settings.range, job.sides()),
                                      left, right),
               2) +
           "\n";
}

void write_in_pieces(const std::filesystem::path& path, const std::function<void(const TextSink&)>& produce) {
    constexpr std::size_t piece_bytes = 1 << 20;
    StagedFile file(path);
    std::string piece;
    produce([&](std::string_view text) {
        if (piece.append(text).size() >= piece_bytes) {
            file.append(piece);
            piece.clear();
        }
    });
    file.append(piece);
    file.commit();
}

}  // namespace

std::string format_of(ExportView view, const std::filesystem::path& output) {
    constexpr std::array<std::string_view, 4> formats{".svg, .pdf, .png, .json, .csv",
                                                      ".svg, .pdf, .png, .dot, .json",
                                                      ".svg, .pdf, .png, .html, .csv, .json, .txt", ".html"};
    const std::string_view known = formats.at(static_cast<int>(view));
    std::string format = lowercase(output.extension());
    format = format == ".gv" ? ".dot" : format == ".htm" ? ".html" : format;
    if (std::ranges::count(split(known, ","), format) == 0) {
        throw InputError("cannot tell the format of {}: a {} is exported to {}", output.string(),
                         export_view_names.at(static_cast<int>(view)), known);
    }
    return format;
}

bool needs_window_program(ExportView view, const std::string& format) {
    return view == ExportView::report || format == ".svg" || format == ".pdf" || format == ".png";
}

Arrangement ExportJob::arrange(Medium medium) const {
    std::vector<TimelinePtr> files;
    TimelineChoices choices = settings.choices;
    choices.zero_ns.resize(opened_files.size());
    for (const OpenedFile& opened_file : opened_files) {
        if (!opened_file.timeline) {
            throw InputError("{} is a CUDA graph dump, which has no times; export it with --view graph",
                             opened_file.file.string());
        }
        if (!settings.align.empty()) {
            choices.zero_ns[files.size()] = first_start_of(*opened_file.timeline, settings.align) -
                                            opened_file.timeline->stacked.value_or(StackPlace()).zero_ns;
        }
        files.push_back(opened_file.timeline);
    }
    Arrangement arrangement(std::move(files), std::move(choices), medium, {settings.depth, settings.range});
    if (const Interval whole = arrangement.extent();
        settings.range && (settings.range->duration_ns <= 0 || settings.range->start_ns >= whole.end_ns() ||
                           settings.range->end_ns() <= whole.start_ns)) {
        throw InputError("the range from {} to {} holds nothing; the timeline runs from {} to {}",
                         duration_text(settings.range->start_ns), duration_text(settings.range->end_ns()),
                         duration_text(whole.start_ns), duration_text(whole.end_ns()));
    }
    return arrangement;
}

std::array<int, 2> ExportJob::sides() const {
    return stack() != nullptr ? compared.value_or(stack()->most_different_pair())
                              : std::array{0, static_cast<int>(opened_files.size()) - 1};
}

std::optional<Table> ExportJob::diff_table() const {
    const OpenedFile& left = opened_files[sides()[0]];
    const OpenedFile& right = opened_files[sides()[1]];
    if (left.kind() != right.kind() || left.dump) {
        return std::nullopt;
    }
    if (left.capture) {
        const std::optional<RunDiff> diff = run_diff_of(*this);
        const auto name_for = [](const OpenedFile& opened_file) {
            return opened_file.stack ? opened_file.timeline->title : opened_file.file.filename().string();
        };
        return diff ? std::optional(run_diff_table(*diff, name_for(left), name_for(right))) : std::nullopt;
    }
    if (opened_files.size() < 2) {
        return std::nullopt;
    }
    const auto name_for = [&](int file) {
        const auto chosen = settings.choices.lanes.find(fmt::format("{}/", file + 1));
        return chosen == settings.choices.lanes.end() || chosen->second.name.empty()
                   ? opened_files[file].timeline->title
                   : chosen->second.name;
    };
    const KernelDiff diff(arrange(Medium::data), settings.range, sides());
    Table table = kernel_diff_table(diff, name_for(sides()[0]), name_for(sides()[1]));
    if (settings.range) {
        table.title += fmt::format(", from {} to {}", duration_text(settings.range->start_ns),
                                   duration_text(settings.range->end_ns()));
    }
    table.notes.push_back(kernel_diff_verdict(diff));
    return table;
}

std::optional<Table> ExportJob::op_time_table() const {
    if (stack() == nullptr || !opened_files.front().capture || opened_files.size() < 2) {
        return std::nullopt;
    }
    const KernelDiff diff(arrange(Medium::data), {}, sides());
    Table table = kernel_diff_table(diff, diff.left.title, diff.right.title);
    table.columns.front().title = "Operator";
    table.notes.push_back(fmt::format("Between ops, as in Python or a data loader, A spends {} and B {}.",
                                      duration_text(diff.left.duration_ns - diff.left_all.total_ns),
                                      duration_text(diff.right.duration_ns - diff.right_all.total_ns)));
    return table;
}

Table ExportJob::required_diff_table() const {
    if (std::optional<Table> table = diff_table()) {
        return std::move(*table);
    }
    const OpenedFile& left = opened_files.front();
    require_comparable(left.file, left.kind(), opened_files.back().file, opened_files.back().kind());
    throw InputError("{} has no other run to compare with; name a second file with --against",
                     left.file.string());
}

std::vector<std::string> ExportJob::notes() const {
    std::vector<std::string> all = stack() != nullptr ? stack()->notes() : std::vector<std::string>();
    for (const OpenedFile& opened_file : opened_files) {
        std::ranges::copy(opened_file.notes(), std::back_inserter(all));
    }
    if (!settings.choices.lanes.empty() &&
        std::ranges::none_of(opened_files,
                             [](const OpenedFile& opened_file) { return opened_file.dump != nullptr; })) {
        std::map<std::string, LaneChoice> unused = settings.choices.lanes;
        for (const Medium medium : {Medium::data, Medium::figure}) {
            std::ranges::for_each(arrange(medium).bands, [&](const Band& band) { unused.erase(band.key); });
        }
        if (!unused.empty()) {
            all.push_back(fmt::format("the preset names {} that the files lack, such as {}",
                                      count_text(unused.size(), "lane"), unused.begin()->first));
        }
    }
    return all;
}

void ExportJob::require_other_than_input(const std::filesystem::path& output) const {
    for (const OpenedFile& opened_file : opened_files) {
        require_distinct(opened_file.file, output);
    }
}

void ExportJob::write_data(ExportView view, const std::filesystem::path& output) const {
    const std::string format = format_of(view, output);
    require_other_than_input(output);
    require_replaceable_by_export(output);
    const OpenedFile& first = opened_files.front();
    if (view == ExportView::timeline) {
        write_in_pieces(output, [&](const TextSink& write) {
            (format == ".csv" ? write_timeline_csv : write_chrome_trace)(arrange(Medium::data),
                                                                         settings.range, write);
        });
    } else if (view == ExportView::diff) {
        const Table table = required_diff_table();
        write_file(output, format == ".csv"    ? table_csv(table)
                           : format == ".txt"  ? table_text(table)
                           : format == ".html" ? html_page("Diff", table_html(table))
                                               : diff_json_text(*this));
    } else {
        const Capture& capture = first.dump ? first.dump->capture : *first.capture;
        const StreamAnalysis analysis(capture, streams.value_or(capture.options.streams));
        write_file(output,
                   (format == ".json" ? graph_json : graph_dot)(capture, analysis, first.dump != nullptr));
    }
}

}  // namespace graphstep
