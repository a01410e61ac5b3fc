#pragma once

#include <span>

#include "core/trace/rank_log.h"

// The rules that compare a job's ranks. The logs are in order of rank, and may be those of one node only.
namespace graphstep {

/// For a job that is over.
std::vector<Finding> evaluate_job(std::span<const RankLog> logs);
bool is_job_finding(const Finding& finding);
/// Adds a note if graphstep stood in for the process's peers.
void note_stand_in(const Membership& job, std::vector<Finding>& findings);

/// For a job that runs, whose living ranks count as stopped.
struct HangReport {
    /// The longest that a rank has been waiting in a collective.
    double seconds = 0;
    /// Whether ranks have conflicted, wait for each other, or need one that has gone, so that time cannot
    /// fix it.
    bool is_final = false;
    /// "rank 0 waits in barrier at train.py:12"
    std::string text;
};
HangReport find_hang(std::span<const RankLog> logs);

}  // namespace graphstep
