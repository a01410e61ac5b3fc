#include "core/export/export_request.h"

#include <spdlog/fmt/ranges.h>

#include <ranges>
#include <set>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/export/rank_stack.h"
#include "core/export/replaceable.h"

namespace graphstep {
namespace {

Interval parse_range(std::string_view text, bool may_be_an_instant) {
    const std::vector<std::string_view> ends = split(text, ":");
    if (ends.size() != 2 && (!may_be_an_instant || ends.size() != 1)) {
        throw InputError("{} is no range; write START:END, as in 1.5ms:4ms", text);
    }
    const std::int64_t start = parse_time(ends.front());
    const std::int64_t end = parse_time(ends.back());
    if (end < start) {
        throw InputError("the range {} ends before it starts", text);
    }
    return {start, end - start};
}

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view form) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) {
        throw InputError("{} has no =; write {}", text, form);
    }
    return {text.substr(0, equals), text.substr(equals + 1)};
}

/// "stream 2" is no part of "stream 25".
bool is_part_of(const std::string& part, const std::string& name) {
    const auto is_digit = [](char character) { return character >= '0' && character <= '9'; };
    const std::size_t at = lowercase(name).find(lowercase(part));
    return at != std::string::npos &&
           (part.empty() || !is_digit(part.back()) || !is_digit(name[at + part.size()]));
}

/// Those of that name or key or, if there are none, those whose name holds it.
std::vector<const Band*> bands_named(const std::vector<Band>& all, const std::string& wanted) {
    std::vector<const Band*> found;
    std::set<std::string> known;
    for (const bool exactly : {true, false}) {
        for (const Band& band : all) {
            known.insert(band.name);
            if (exactly ? band.name == wanted || band.key == wanted : is_part_of(wanted, band.name)) {
                found.push_back(&band);
            }
        }
        if (!found.empty()) {
            return found;
        }
    }
    constexpr std::size_t most_listed = 40;
    throw InputError(
        "no lane is named {}; there are: {}{}", wanted,
        fmt::join(known.begin(), std::next(known.begin(), std::min(known.size(), most_listed)), "; "),
        known.size() > most_listed ? "; and more" : "");
}

/// A heading stands for its section's lanes as they are by default, and a pack for the lanes in it.
void keep_only(const std::vector<Band>& all, const std::vector<std::string>& names, ExportJob& job) {
    TimelineChoices& choices = job.settings.choices;
    choices.only_chosen = true;
    choices.order.clear();
    for (auto& [key, choice] : choices.lanes) {
        choice.hidden.reset();
    }
    for (const std::string& name : names) {
        for (const Band* band : bands_named(all, name)) {
            const Timeline& timeline = *job.opened_files[band->file].timeline;
            std::vector<std::string> keys(band->is_heading() ? 1 : 0, band->key);
            for (const RowId row : band->lines | std::views::join) {
                keys.push_back(key_of(timeline, band->file, timeline.rows[row].lane));
            }
            for (const std::string& key : keys) {
                if (std::exchange(choices.lanes[key].hidden, false) != false) {
                    choices.order.push_back(key);
                }
            }
        }
    }
}

void choose_lanes(const ExportRequest& request, ExportJob& job) {
    if (request.lanes.empty() && request.hide.empty() && request.renames.empty()) {
        return;
    }
    // A lane answers to its own name, and to the one that the figure would show.
    std::vector<Band> all = ExportJob{job.opened_files}.arrange(Medium::data).bands;
    std::ranges::copy(job.arrange(Medium::figure).bands, std::back_inserter(all));
    if (!request.lanes.empty()) {
        keep_only(all, request.lanes, job);
    }
    TimelineChoices& choices = job.settings.choices;
    for (const std::string& name : request.hide) {
        for (const Band* band : bands_named(all, name)) {
            choices.lanes[band->key].hidden = true;
        }
    }
    for (const std::string& rename : request.renames) {
        const auto [old_name, new_name] = split_assignment(rename, "OLD=NEW");
        for (const Band* band : bands_named(all, old_name)) {
            choices.lanes[band->key].name = new_name;
        }
    }
}

FigureSettings requested_settings(const ExportRequest& request) {
    Json preset = preset_json(request.preset.empty() ? FigureSettings() : load_preset(request.preset));
    preset.update(request.overrides);
    FigureSettings settings = settings_from_preset(preset);
    settings.depth = request.depth < 0 ? settings.depth : request.depth;
    if (!request.range.empty()) {
        settings.range = parse_range(request.range, false);
    }
    for (const std::string& mark : request.marks) {
        const auto [time, label] = split_assignment(mark, "TIME=LABEL or START:END=LABEL");
        settings.choices.markers.push_back({parse_range(time, true), label});
    }
    return settings;
}

std::vector<OpenedFile> requested_files(const ExportRequest& request, std::optional<int> streams,
                                        const ImportProgress& progress) {
    const bool is_graph = request.chosen_view() == ExportView::graph;
    Paths paths{request.file};
    paths.insert(paths.end(), request.more_files.begin(), request.more_files.end());
    if (!names_a_job(paths)) {
        std::vector opened_files{OpenedFile::load(request.file, streams, {progress}, !is_graph)};
        if (!request.against.empty()) {
            opened_files.push_back(OpenedFile::load(request.against, streams, {progress}, !is_graph));
        }
        return opened_files;
    }
    if (is_graph || !request.against.empty()) {
        throw InputError("{} takes one rank, not a whole job; name its file, or write FOLDER@RANK",
                         is_graph ? "--view graph" : "--against");
    }
    for (const std::filesystem::path& folder : run_folders(paths)) {
        require_distinct(report_file(folder), request.output);
    }
    return stack_ranks(find_job_files(paths, progress), {progress});
}

}  // namespace

GRAPHSTEP_DEFINE_JSON(ExportRequest, view, streams, depth, color, overrides, range, lanes, hide, renames,
                      marks)

ExportView ExportRequest::chosen_view() const {
    return static_cast<ExportView>(std::ranges::find(export_view_names, view) - export_view_names.begin());
}

ExportJob ExportRequest::prepare(const ImportProgress& progress) const {
    ExportJob job{{}, requested_settings(*this), streams < 0 ? std::nullopt : std::optional(streams)};
    job.opened_files = requested_files(*this, job.streams, progress);
    job.require_other_than_input(output);
    require_replaceable_by_export(output);
    if (!save_as_preset.empty()) {
        job.require_other_than_input(save_as_preset);
        if (std::filesystem::absolute(save_as_preset).lexically_normal() ==
            std::filesystem::absolute(output).lexically_normal()) {
            throw InputError("{} cannot be both the export and the preset", output);
        }
    }
    if (chosen_view() == ExportView::diff && job.opened_files.front().capture &&
        !(range.empty() && lanes.empty() && hide.empty())) {
        throw InputError(
            "a diff of captures compares all of their ops, so it takes no --range, --lane or --hide");
    }
    if (chosen_view() == ExportView::graph && job.opened_files.front().kind() == FileKind::trace) {
        throw InputError("{} is a trace, which has no graph; export it with --view timeline", file);
    }
    choose_lanes(*this, job);
    return job;
}

void ExportRequest::save_settings(const ExportJob& job) const {
    if (!save_as_preset.empty()) {
        save_preset(save_as_preset, job.settings);
    }
}

}  // namespace graphstep
