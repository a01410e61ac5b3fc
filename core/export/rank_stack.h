#pragma once

#include "core/export/job_files.h"
#include "core/export/opened_file.h"
#include "core/timeline/ranks/straggler.h"

namespace graphstep {

/// What the ranks of a job show together. Its lists are by member, as the opened files that share it are.
struct RankStack {
    /// The straggler and the rank that waited longest or, without one, the first two.
    std::array<int, 2> most_different_pair() const;
    /// Stretches of ranks that are not open, each with its first and its last.
    std::vector<std::array<int, 2>> absent_ranks() const;
    /// The limits, after the notes on files.
    std::vector<std::string> notes(bool with_files = true) const;

    int world_size = 0;
    std::vector<RankFile> files;
    std::vector<RankCalls> members;
    RankAlignment alignment;
    Lateness lateness;
    /// What limits the comparison, each as a sentence without its capital and full stop.
    std::vector<std::string> limits;
    std::vector<std::string> file_notes;
    std::vector<Finding> findings;
    /// What their files are named relative to.
    std::string folder;
};

/// An `OpenedFile` for each rank, with its timeline in place. Throws `InputError`.
std::vector<OpenedFile> stack_ranks(JobFiles files, const TraceOptions& options);

}  // namespace graphstep
