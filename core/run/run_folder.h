#pragma once

#include <functional>
#include <map>

#include "core/base/files.h"
#include "core/rules/run_rules.h"
#include "core/run/ci_results.h"
#include "core/run/job_monitor.h"
#include "core/run/report_file.h"
#include "core/run/run_report.h"
#include "core/run/test_findings.h"

namespace graphstep {

/// The output folder of one run. The program's processes leave captures and events in a private folder inside
/// it, from which this takes them into the report. docs/protocol.md lists the events.
class RunFolder {
public:
    /// Throws `InputError` if the folder cannot be used.
    RunFolder(const std::filesystem::path& folder, std::vector<std::string> command, CiResults& results);
    RunFolder(const RunFolder&) = delete;
    RunFolder& operator=(const RunFolder&) = delete;
    ~RunFolder();

    const std::filesystem::path& path() const { return folder_; }
    const std::filesystem::path& inbox() const { return inbox_.path(); }
    const RunReport& report() const { return report_; }
    /// A file in memory for the events of processes on this machine, which a full disk cannot lose.
    std::string local_events() const;
    std::filesystem::path report_name() const { return report_file_.name(); }
    /// A failure only sets `report_problem`.
    void write_report();
    bool job_hangs(double limit_s);
    /// Takes in what has arrived.
    void collect();
    /// Takes in the captures that were still being added to, and judges the job.
    void close(std::string ending, bool succeeded, bool interrupted);
    void add_finding(Finding finding);
    /// Every finding and verdict, for a terminal.
    std::string text() const;

    RunOutcome outcome;
    /// Why the report could not be written, the last time.
    std::string report_problem;

private:
    void reporting_failure(const std::function<void()>& action);
    bool take_events(const std::filesystem::path& file, std::streamoff& read);
    void take(const Json& event);
    void take_rank(const Json& event);
    void take_coverage(const Json& event);
    void publish(const std::string& id, const Json& event);
    void move_into_folder(const std::string& id, const Json& event);
    void amend(const std::string& id, Finding finding, bool explains_failure);
    /// Many may arrive each second, so they are added in batches.
    void add_kept_replays();
    void describe(std::size_t index, Capture capture);
    void take_expected(const Json& event);
    void answer_test(const Json& event);
    UnsavedSource unsaved_source() const;

    std::filesystem::path folder_;
    TemporaryFolder inbox_;
    ReportFile report_file_;
    int events_in_memory_;
    std::streamoff read_from_memory_ = 0;
    std::streamoff read_from_file_ = 0;
    JobMonitor job_;
    CiResults& results_;
    TestFindings tests_;
    /// The cells of notebooks, by the file names that Python gives them.
    std::map<std::string, std::string> cells_;
    RunReport report_;
    /// By capture of the report.
    std::vector<std::string> texts_;
    std::map<std::string, std::size_t> published_;
    /// By process.
    std::map<std::string, std::vector<FunctionCoverage>> coverage_;
    std::map<std::string, Json> unfinished_;
    /// By capture of the report, the messages about replays that its file does not list yet.
    std::map<std::size_t, std::vector<Json>> kept_replays_;
    std::int64_t next_batch_ns_ = 0;
    std::map<std::string, int> last_number_;
    /// A launcher's own exception, which mostly repeats a rank's.
    std::optional<Finding> launcher_error_;
};

}  // namespace graphstep
