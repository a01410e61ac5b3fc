#include "core/report/check_report.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr int listed_parts = 8;

Json runs_json(const Capture& capture) {
    Json runs = Json::array();
    for (int index = 0; index < std::ssize(capture.runs); ++index) {
        const Run& run = capture.runs[index];
        Json entry{{"name", run_name(capture, index)},
                   {"kind", run.kind},
                   {"ops", run.ops.size()},
                   {"finished", run.finished},
                   {"replay", nullptr}};
        const auto check = std::ranges::find(capture.replay_checks, index, &ReplayCheck::run);
        if (check != capture.replay_checks.end()) {
            entry["replay"] = {{"exact", check->values.exact()},
                               {"compared_outputs", check->values.compared_outputs},
                               {"compared_ops", check->values.compared_ops}};
        }
        runs.push_back(std::move(entry));
    }
    return runs;
}

/// Relative to the folder of the check where that is shorter, so that terminals can still link it.
std::string place_text(const Capture& capture, const std::string& file, int line) {
    const std::string folder = capture.options.folder + "/";
    return fmt::format("{}:{}", file.starts_with(folder) ? file.substr(folder.size()) : file, line);
}

std::string finding_text(const Capture& capture, const Finding& finding) {
    const Frame* place = user_frame(finding.stack);
    std::string text = place != nullptr ? place_text(capture, place->file, place->line) + ": " : "";
    text += fmt::format("{}: {} ({}){}{}\n", name_of(finding.severity), finding.rule,
                        name_of(finding.evidence), finding.module.empty() ? "" : " in " + finding.module,
                        finding.accepted.empty() ? "" : ", " + acceptance_text(finding));
    if (const std::string code = place != nullptr ? source_line(capture, place->file, place->line) : "";
        !code.empty()) {
        text += fmt::format("    | {}\n", trimmed(code));
    }
    text += fmt::format("    {}\n", finding.message);
    for (const Consequence& consequence : finding.consequences) {
        text += fmt::format("    - {}\n", consequence_text(consequence));
    }
    return finding.fix.empty() ? text : text + fmt::format("    Fix: {}\n", finding.fix);
}

}  // namespace

Json finding_json(const Finding& finding) {
    Json json = finding;
    const Frame* place = user_frame(finding.stack);
    json["file"] = place != nullptr ? Json(place->file) : Json();
    json["line"] = place != nullptr ? Json(place->line) : Json();
    for (const char* key : {"run", "op"}) {
        if (json[key] == no_id) {
            json[key] = nullptr;
        }
    }
    json["replay"] = finding.replay > 0 ? Json(finding.replay) : Json();
    for (const char* key : {"test", "accepted"}) {
        json[key] = json[key].get_ref<const std::string&>().empty() ? Json() : json[key];
    }
    json["related"] = Json::array();
    for (const auto& [role, file, line] : finding.consequences) {
        if (!file.empty()) {
            json["related"].push_back({{"file", file}, {"line", line}, {"role", role}});
        }
    }
    return json;
}

Json check_json(const Capture& capture) {
    Json findings = Json::array();
    for (const Finding& finding : capture.findings) {
        findings.push_back(finding_json(finding));
    }
    Json kept_replays = Json::array();
    for (const KeptReplay& kept : capture.kept_replays) {
        kept_replays.push_back({{"replay", kept.number}, {"reason", kept.reason}});
    }
    return {{"verdict", capture.verdict},
            {"findings", findings},
            {"target", capture.options.target},
            {"mode", capture.options.mode.empty() ? Json() : Json(capture.options.mode)},
            {"device", capture.options.device},
            {"made_by", capture.options.made_by},
            {"emulated", capture.options.emulated},
            {"job", capture.environment.job.peers == Peers::none ? Json() : Json(capture.environment.job)},
            {"ops", capture.main().ops.size()},
            {"runs", runs_json(capture)},
            {"kept_replays", kept_replays},
            {"replayable_submodules", capture.replayable_parts}};
}

std::string findings_text(const Capture& capture, bool with_accepted) {
    std::string text;
    for (const Finding& finding : capture.findings) {
        text += with_accepted || finding.accepted.empty() ? finding_text(capture, finding) + "\n" : "";
    }
    return printable(text);
}

std::string kept_replays_text(const Capture& capture, const std::string& file) {
    const std::vector<KeptReplay>& kept = capture.kept_replays;
    if (kept.empty()) {
        return {};
    }
    const KeptReplay& example = *std::ranges::min_element(kept, {}, &KeptReplay::reason);
    return printable(fmt::format("Kept: {} {}. Open {} as {}@replay-{}.\n",
                                 kept.size() == 1 ? "replay" : "replays", kept_numbers_text(capture, true),
                                 kept.size() == 1 ? "it" : "one", file, example.number));
}

std::string check_text(const Capture& capture, bool with_accepted) {
    std::string text = findings_text(capture, with_accepted);
    if (!capture.replayable_parts.empty()) {
        text += "These submodules are replayable on their own:\n";
        for (const ReplayablePart& part : capture.replayable_parts | std::views::take(listed_parts)) {
            text += fmt::format("    {}\n", part_text(part));
        }
        text += "\n";
    }
    const Membership& job = capture.environment.job;
    text += fmt::format(
        "{}: {}{}, {} on the {}.\n{}\n", verdict_title(capture.verdict), target_text(capture.options),
        job.world_size > 1 ? fmt::format(" in rank {} of {}", job.rank, job.world_size) : "",
        count_text(std::ssize(capture.main().ops), "op"), device_text(capture), verdict_reason(capture));
    return printable(text);
}

}  // namespace graphstep
