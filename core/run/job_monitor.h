#pragma once

#include <sys/types.h>

#include <filesystem>

#include "core/run/run_report.h"
#include "core/trace/rank_log.h"

namespace graphstep {

/// Follows the ranks of a distributed job on this machine, through the logs that they write into the inbox.
class JobMonitor {
public:
    void add_rank(std::filesystem::path log, pid_t process, Membership member);
    /// Whether the job has to be ended: a rank has waited in a collective for `limit_s`, or for a few seconds
    /// where waiting cannot help. Never while one is in a debugger, or with a limit of 0.
    bool hangs(double limit_s);
    /// Before graphstep ends the job, or passes an interrupt on: notes where the living ranks are.
    void note_stop();
    /// Once it is over: judges it, and moves the logs into `folder`.
    void close(const std::filesystem::path& folder, bool succeeded, bool interrupted, RunReport& report);

private:
    struct Rank {
        std::filesystem::path log;
        pid_t process;
        Membership member;
        RankPause pause;
    };
    using Job = std::vector<Rank>;

    /// A program may start several in turn, and a launcher may start one again.
    std::vector<Job> jobs_;
    std::int64_t next_look_ns_ = 0;
    /// When a rank was last seen in a debugger. Waiting for that one does not count.
    std::int64_t debugged_ns_ = 0;
    /// The last long wait that the user was told of.
    std::string told_;
    bool stopped_ = false;
};

}  // namespace graphstep
