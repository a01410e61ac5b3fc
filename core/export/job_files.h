#pragma once

#include "core/import/text_source.h"
#include "core/run/run_report.h"

// Finding a job's ranks among the files and folders that a user names. All failures are `InputError`s.
namespace graphstep {

struct RankFile {
    std::filesystem::path file;
    FileKind kind = FileKind::capture;
    /// The size of the job is 0 where it is not known yet.
    Membership membership;
};

struct JobFiles {
    /// In order of rank, each once.
    std::vector<RankFile> ranks;
    /// What was left out or guessed, each as a sentence without its capital and full stop.
    std::vector<std::string> notes;
    /// Those of a run that belong to no one capture.
    std::vector<Finding> findings;
    /// Where that run was started.
    std::string folder;
};

using Paths = std::vector<std::filesystem::path>;

/// True for several paths, and for one that is a folder or a run's report.
bool names_a_job(const Paths& paths);
/// The folders of `graphstep run` that the paths are or hold. Empty if there are none.
Paths run_folders(const Paths& paths);
/// Refuses folders that have a rank in common, since they are of different runs.
RunReport read_nodes(const Paths& folders);
/// From each rank, the capture that corresponds to number `like`. For `no_id`, the training step if there
/// is one.
JobFiles files_of_run(const RunReport& report, int like = no_id);
/// Runs' folders, folders of traces, or a file for each rank.
JobFiles find_job_files(const Paths& paths, const ImportProgress& progress);
/// Whether these files say that they are different ranks of jobs of one size.
bool are_ranks_of_one_job(const Paths& files, const ImportProgress& progress);
/// Refuses ranks that disagree in the kind of their files or the size of their job.
void require_one_job(const std::vector<RankFile>& ranks);
/// The file that FOLDER@RANK stands for. Any other name stays as it is.
std::string resolve_rank(const std::string& name);

}  // namespace graphstep
