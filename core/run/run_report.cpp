#include "core/run/run_report.h"

#include <fstream>
#include <ranges>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/log/rank_log_file.h"
#include "core/report/check_report.h"
#include "core/rules/evaluate.h"
#include "core/rules/job_rules.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

/// A profiler trace may have the same name, and be far larger.
constexpr std::uintmax_t largest_report = 64 << 20;

bool has_report_name(const fs::path& file) {
    const std::string stem = file.stem();
    const bool is_numbered = stem.starts_with("report-") && parse_integer(stem.substr(stem.find('-') + 1));
    return (stem == "report" || is_numbered) && file.extension() == ".json";
}

/// A check's JSON has null where a finding has no run, op, replay or test, or is not accepted.
std::vector<Finding> reported_findings(const Json& holder) {
    std::vector<Finding> findings;
    for (Json finding : holder.at("findings")) {
        finding.erase("run");
        finding.erase("op");
        for (const char* key : {"replay", "test", "accepted"}) {
            if (finding[key].is_null()) {
                finding.erase(key);
            }
        }
        findings.push_back(finding);
    }
    return findings;
}

int rank_of(const ReportedRank& rank) {
    return rank.member.rank;
}

/// The rules tell logs apart by their ranks.
RankLog log_of(const ReportedRank& rank) {
    RankLog log = read_rank_log(rank.log);
    if (log.member.rank != rank.member.rank) {
        throw InputError("{} is the log of rank {}, but its run's report gives it to rank {}",
                         rank.log.string(), log.member.rank, rank.member.rank);
    }
    return log;
}

/// Without every log, or with a rank twice, the nodes' own findings stand.
void evaluate_nodes_together(RunReport& job) {
    std::error_code missing;
    if (std::ranges::adjacent_find(job.ranks, {}, rank_of) != job.ranks.end() ||
        !std::ranges::all_of(job.ranks,
                             [&](const ReportedRank& rank) { return fs::exists(rank.log, missing); })) {
        return;
    }
    std::vector<RankLog> logs;
    std::ranges::transform(job.ranks, std::back_inserter(logs), log_of);
    std::erase_if(job.findings, is_job_finding);
    const std::vector<Finding> findings = evaluate_job(logs);
    job.findings.insert(job.findings.begin(), findings.begin(), findings.end());
}

}  // namespace

void ReportedCapture::set_result(Json checked) {
    result = std::move(checked);
    result.at("verdict").get_to(verdict);
    result.at("made_by").get_to(made_by);
    result.at("target").get_to(target);
    mode = result.value("mode", Json()).is_string() ? result.at("mode").get<std::string>() : "";
    result.at("ops").get_to(ops);
    findings = reported_findings(result);
    kept_replays.clear();
    for (const Json& kept : result.value("kept_replays", Json::array())) {
        kept_replays.push_back({kept.at("replay"), kept.at("reason")});
    }
}

bool request_next_replays(const fs::path& folder) {
    bool is_running = false;
    std::error_code missing;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
        if (entry.path().filename().string().starts_with(".graphstep-") && entry.is_directory(missing)) {
            is_running |=
                !(std::ofstream(entry.path() / keep_requests_name, std::ios::app) << '\n').flush().fail();
        }
    }
    return is_running;
}

std::vector<Finding> RunReport::all_findings() const {
    std::vector<Finding> all = findings;
    for (const ReportedCapture& capture : captures) {
        all.insert(all.end(), capture.findings.begin(), capture.findings.end());
    }
    return all;
}

Verdict RunReport::verdict() const {
    return verdict_of(all_findings(), false);
}

fs::path report_file(const fs::path& path) {
    std::error_code missing;
    const bool is_file = fs::exists(path, missing) ? !fs::is_directory(path, missing) : has_report_name(path);
    return is_file ? path : path / run_report_name;
}

Json run_report_json(const RunReport& report) {
    Json json{{"command", report.command},   {"folder", report.folder},
              {"emulated", report.emulated}, {"ending", report.ending.empty() ? Json() : Json(report.ending)},
              {"captures", Json::array()},   {"findings", Json::array()},
              {"logs", report.logs},         {"coverage", report.coverage}};
    for (const ReportedCapture& capture : report.captures) {
        json["captures"].push_back(capture.result);
        json["captures"].back().update({{"file", capture.file.string()},
                                        {"rank", capture.rank},
                                        {"replays", capture.replays},
                                        {"id", capture.id}});
    }
    json["ranks"] = Json::array();
    for (const auto& [member, collectives, log] : report.ranks) {
        json["ranks"].emplace_back(member).update({{"collectives", collectives}, {"log", log.string()}});
    }
    std::ranges::transform(report.findings, std::back_inserter(json["findings"]), finding_json);
    return json;
}

RunReport read_run_report(const fs::path& path) {
    const fs::path file = report_file(path);
    const std::string text = read_file(file);
    try {
        const Json json = parse_json(text);
        RunReport report{json.at("command"), json.at("folder"), json.at("emulated"),
                         json.at("ending").is_null() ? "" : json.at("ending").get<std::string>()};
        for (const Json& capture : json.at("captures")) {
            const fs::path name = fs::path(capture.at("file").get<std::string>()).filename();
            report.captures
                .emplace_back(file.parent_path() / name, capture.at("rank").get<int>(),
                              capture.value("replays", std::int64_t{0}), capture.value("id", ""))
                .set_result(capture);
        }
        for (const Json& rank : json.value("ranks", Json::array())) {
            report.ranks.push_back(
                {rank, rank.at("collectives"),
                 file.parent_path() / fs::path(rank.at("log").get<std::string>()).filename()});
        }
        for (const fs::path log : json.value("logs", std::vector<std::string>())) {
            report.logs.push_back(file.parent_path() / log.filename());
        }
        report.findings = reported_findings(json);
        read_field(json, "coverage", report.coverage);
        return report;
    } catch (const std::exception& error) {
        throw InputError("{} is not a report of graphstep run: {}", file.string(), error.what());
    }
}

RunReport read_job_reports(const std::vector<fs::path>& paths) {
    RunReport job = read_run_report(paths.at(0));
    for (const fs::path& path : paths | std::views::drop(1)) {
        const RunReport node = read_run_report(path);
        job.emulated |= node.emulated;
        job.captures.insert(job.captures.end(), node.captures.begin(), node.captures.end());
        job.findings.insert(job.findings.end(), node.findings.begin(), node.findings.end());
        job.coverage.insert(job.coverage.end(), node.coverage.begin(), node.coverage.end());
        job.logs.insert(job.logs.end(), node.logs.begin(), node.logs.end());
        job.ranks.insert(job.ranks.end(), node.ranks.begin(), node.ranks.end());
    }
    std::ranges::stable_sort(job.ranks, {}, rank_of);
    if (paths.size() > 1) {
        evaluate_nodes_together(job);
    }
    std::ranges::stable_sort(job.captures, {}, &ReportedCapture::rank);
    return job;
}

bool is_run_report(const fs::path& path) {
    const fs::path file = report_file(path);
    std::error_code missing;
    if (!has_report_name(file) || fs::file_size(file, missing) > largest_report) {
        return false;
    }
    try {
        return parse_json(read_file(file)).contains("captures");
    } catch (const std::exception&) {
        return false;
    }
}

}  // namespace graphstep
