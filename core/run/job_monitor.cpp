#include "core/run/job_monitor.h"

#include <unistd.h>

#include <csignal>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/messages.h"
#include "core/log/rank_log_file.h"
#include "core/rules/job_rules.h"
#include "core/run/report_file.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t look_interval_ns = 500'000'000;
/// Long enough for each rank to say where it is, and to save its step.
constexpr double hopeless_wait_s = 10;

/// A launcher may start ranks on other machines that share this one's disk. Only their logs can tell of
/// those.
bool may_be_living(pid_t process, const std::string& node) {
    std::array<char, 256> here{};
    ::gethostname(here.data(), here.size() - 1);
    return node != here.data() || ::kill(process, 0) == 0;
}

void add_to_log(const fs::path& log, const char* key, const Json& value) {
    std::ofstream(log, std::ios::app) << rank_log_line(key, value);
}

/// The rank replaces this file while it is paused, and removes it when it goes on.
RankPause read_pause(const fs::path& log) {
    const Json json = Json::parse(std::ifstream(log.string() + ".pause"), nullptr, false);
    return json.is_object() ? json.get<RankPause>() : RankPause();
}

}  // namespace

void JobMonitor::add_rank(fs::path log, pid_t process, Membership member) {
    if (jobs_.empty() || std::ranges::any_of(jobs_.back(), [&](const Rank& rank) {
            return rank.member.rank == member.rank || rank.member.world_size != member.world_size;
        })) {
        jobs_.emplace_back();
    }
    jobs_.back().push_back({std::move(log), process, std::move(member)});
    std::ranges::sort(jobs_.back(), {}, [](const Rank& rank) { return rank.member.rank; });
}

bool JobMonitor::hangs(double limit_s) {
    if (jobs_.empty() || stopped_ || now_ns() < next_look_ns_) {
        return false;
    }
    next_look_ns_ = now_ns() + look_interval_ns;
    double longest_s = 0;
    for (Rank& rank : jobs_.back()) {
        if (!may_be_living(rank.process, rank.member.node)) {
            continue;
        }
        rank.pause = read_pause(rank.log);
        if (rank.pause.in_debugger) {
            debugged_ns_ = now_ns();
        }
        longest_s =
            std::max(longest_s, rank.pause.waiting || rank.pause.may_be_waiting ? rank.pause.seconds : 0);
    }
    const double undisturbed_s = static_cast<double>(now_ns() - debugged_ns_) / 1e9;
    if (limit_s == 0 || std::min(longest_s, undisturbed_s) < std::min(limit_s, hopeless_wait_s)) {
        return false;
    }
    const std::int64_t before = now_ns();
    std::vector<RankLog> logs;
    for (const Rank& rank : jobs_.back()) {
        RankLog& log = logs.emplace_back(read_rank_log(rank.log));
        if (log.ending.kind.empty() && may_be_living(rank.process, rank.member.node)) {
            log.pause = rank.pause;
            log.ending.kind = "stopped";
        }
    }
    const HangReport hang = find_hang(logs);
    // The logs of a long job take a while to read.
    next_look_ns_ += 20 * (now_ns() - before);
    if (!hang.is_final && hang.seconds < limit_s && !hang.text.empty() &&
        std::exchange(told_, hang.text) != hang.text) {
        print_message(
            fmt::format("{}; after {:g} s of that the job is ended (--timeout)", hang.text, limit_s));
    }
    return std::min(hang.seconds, undisturbed_s) >=
           (hang.is_final ? std::min(limit_s, hopeless_wait_s) : limit_s);
}

void JobMonitor::note_stop() {
    if (jobs_.empty() || std::exchange(stopped_, true)) {
        return;
    }
    for (const Rank& rank : jobs_.back()) {
        if (may_be_living(rank.process, rank.member.node) && read_rank_log(rank.log).ending.kind.empty()) {
            add_to_log(rank.log, "pause", rank.pause);
            add_to_log(rank.log, "ending", RankEnding{"stopped"});
        }
    }
}

void JobMonitor::close(const fs::path& folder, bool succeeded, bool interrupted, RunReport& report) {
    std::vector<Finding> findings;
    std::map<int, fs::path> files;
    for (const Job& job : jobs_) {
        std::vector<RankLog> logs;
        report.ranks.clear();
        for (const Rank& rank : job) {
            RankLog log = read_rank_log(rank.log);
            // A process may leave through os._exit, and what an interrupt does to it is no finding.
            if ((succeeded && log.ending.kind.empty()) ||
                (interrupted && !stopped_ && log.ending.kind != "exit")) {
                add_to_log(rank.log, "pause", rank.pause);
                add_to_log(rank.log, "ending", RankEnding{interrupted ? "stopped" : "exit"});
                log = read_rank_log(rank.log);
            }
            // The logs of this run's earlier jobs give way to its last.
            fs::path& file = files[rank.member.rank];
            file = !file.empty() ? file
                                 : claim_file_like(folder / fmt::format("rank{}.jsonl", rank.member.rank));
            fs::rename(rank.log, file);
            report.ranks.push_back({log.member, std::ssize(log.calls), file});
            logs.push_back(std::move(log));
        }
        std::ranges::copy_if(evaluate_job(logs), std::back_inserter(findings), [&](const Finding& finding) {
            return std::ranges::count(findings, finding) == 0;
        });
    }
    report.findings.insert(report.findings.begin(), findings.begin(), findings.end());
}

}  // namespace graphstep
