#pragma once

#include <filesystem>

#include "core/trace/coverage.h"

// report.json, which `graphstep run` writes beside its captures. Its fields are a public interface.
namespace graphstep {

inline constexpr const char* run_report_name = "report.json";

struct ReportedCapture {
    std::filesystem::path file;
    int rank = 0;
    std::int64_t replays = 0;
    /// What its process's log calls it.
    std::string id;
    /// The test that made it, or nothing.
    std::string test;
    /// What `check_json` gives, and the parts of it that a list of captures shows.
    Json result;
    Verdict verdict = Verdict::failed;
    RecordingSource made_by = RecordingSource::graph;
    std::string target;
    std::string mode;
    std::int64_t ops = 0;
    std::vector<Finding> findings;
    /// Only their numbers and reasons.
    std::vector<KeptReplay> kept_replays;

    void set_result(Json checked);
};

struct ReportedRank {
    Membership member;
    std::int64_t collectives = 0;
    std::filesystem::path log;
};

struct RunReport {
    std::vector<std::string> command;
    std::string folder;
    /// The program asked for CUDA, and was given the CPU.
    bool emulated = false;
    /// "exited with status 0"; empty while the program runs.
    std::string ending;
    std::vector<ReportedCapture> captures;
    /// Those that belong to no one capture.
    std::vector<Finding> findings;
    /// The functions that `torch.compile` ran, process by process.
    std::vector<FunctionCoverage> coverage;
    /// The processes that joined a process group, once the program has ended.
    std::vector<ReportedRank> ranks;
    /// Those of the processes that used a GPU or saved a capture.
    std::vector<std::filesystem::path> logs;

    /// Its own, and its captures'.
    std::vector<Finding> all_findings() const;
    Verdict verdict() const;
};

Json run_report_json(const RunReport& report);
/// `path` is a report or its folder. Captures are looked for beside the report, so the folder can be moved.
/// Throws `InputError`.
RunReport read_run_report(const std::filesystem::path& path);
/// The reports of a job's nodes as one, with its captures in order of rank and the findings that only the
/// nodes together show. Throws `InputError`.
RunReport read_job_reports(const std::vector<std::filesystem::path>& paths);
/// Asks the programs that are running into that folder to keep the next replay of every graph. Returns
/// whether there are any.
bool request_next_replays(const std::filesystem::path& folder);
/// `path` itself if it is a file, and else that folder's report.json. The folder need not exist yet.
std::filesystem::path report_file(const std::filesystem::path& path);
/// Whether `report_file(path)` is a report, named report.json or report-N.json.
bool is_run_report(const std::filesystem::path& path);

}  // namespace graphstep
