#include "core/rules/job_rules.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "core/base/text.h"
#include "core/rules/disagreements.h"
#include "core/rules/rank_text.h"

namespace graphstep {
namespace {

using Sides = std::vector<Disagreement::Side>;

bool is_waiting(const RankLog& log, const std::vector<Disagreement>& disagreements) {
    const auto is_unanswered = [&](const Disagreement& found) {
        return std::ranges::any_of(
            found.sides, [&](const auto& side) { return side.log == &log && side.site != nullptr; });
    };
    return log.was_stopped() && log.is_paused() && !log.calls.empty() &&
           (log.pause.waiting ||
            (log.pause.may_be_waiting && std::ranges::any_of(disagreements, is_unanswered)));
}

bool lacks_rank_that_ended_by(const Disagreement& found, std::string_view ending) {
    return std::ranges::any_of(found.sides, [&](const auto& side) {
        return side.site == nullptr && side.log->ending.kind == ending;
    });
}

class JobRules {
public:
    explicit JobRules(std::span<const RankLog> logs) : logs_(logs), disagreements_(find_disagreements(logs)) {
        for (const RankLog& log : logs) {
            if (is_waiting(log, disagreements_)) {
                waited_s_ = std::max(waited_s_, log.pause.seconds);
                waiter_ = waiter_ != nullptr ? waiter_ : &log;
            }
        }
        // One that went without a word has no time, and so counts as the first.
        for (const RankLog& log : logs) {
            if (!log.was_stopped() && log.ending.kind != "exit" &&
                (first_to_fail_ == nullptr || log.ending.time_ns < first_to_fail_->ending.time_ns)) {
                first_to_fail_ = &log;
            }
        }
    }

    HangReport hang() const {
        // Ranks may have got past a conflict, and be waiting for another reason.
        const auto is_held = [&](const Disagreement::Side& side) {
            return side.call + 1 == std::ssize(side.log->calls) && is_waiting(*side.log, disagreements_);
        };
        const auto is_final = [&](const Disagreement& found) {
            const auto waits = [&](const auto& side) { return is_waiting(*side.log, disagreements_); };
            const auto has_gone = [](const auto& side) {
                return side.site == nullptr && !side.log->was_stopped();
            };
            return std::ranges::any_of(found.sides, has_gone) ||
                   (found.conflicts &&
                    (std::ranges::any_of(found.sides, is_held) || std::ranges::all_of(found.sides, waits)));
        };
        if (waiter_ == nullptr) {
            return {};
        }
        const Consequence place = at_place(last_call_stack(*waiter_), "");
        return {waited_s_,
                first_to_fail_ != nullptr || std::ranges::any_of(disagreements_, is_final) || is_deadlock(),
                fmt::format("rank {} waits in {} at {}", waiter_->member.rank,
                            collective_text(waiter_->sites[waiter_->calls.back()]),
                            Frame{place.file, place.line}.short_location())};
    }

    /// Whatever went wrong first is the cause of the rest, so there is one finding at most.
    std::optional<Finding> cause() const {
        const auto left_early = std::ranges::find_if(disagreements_, [&](const Disagreement& found) {
            return lacks_rank_that_ended_by(found, "exit") && !is_lost();
        });
        if (!disagreements_.empty() && disagreements_.front().conflicts) {
            return conflict(disagreements_.front());
        }
        if (left_early != disagreements_.end()) {
            return missing_call(*left_early);
        }
        if (is_lost()) {
            return lost_rank();
        }
        if (waiter_ == nullptr) {
            return std::nullopt;
        }
        const auto unanswered = std::ranges::find_if(disagreements_, [](const Disagreement& found) {
            return lacks_rank_that_ended_by(found, "stopped");
        });
        return unanswered != disagreements_.end() && first_to_fail_ == nullptr ? missing_call(*unanswered)
                                                                               : unexplained_wait();
    }

private:
    /// A launcher sends SIGTERM to the ranks that are left, and an exception has a finding of its own.
    bool is_lost() const { return first_to_fail_ != nullptr && first_to_fail_->ending.kind != "exception"; }

    /// Whether some ranks are left once all who wait for none of the others have been set aside.
    bool is_deadlock() const {
        std::set<const RankLog*> stuck;
        for (const RankLog& log : logs_) {
            if (is_waiting(log, disagreements_)) {
                stuck.insert(&log);
            }
        }
        for (std::size_t before = 0; before != stuck.size();) {
            before = stuck.size();
            std::set<const RankLog*> held;
            for (const Disagreement& found : disagreements_) {
                const bool lacks_stuck_rank = std::ranges::any_of(found.sides, [&](const auto& side) {
                    return side.site == nullptr && stuck.contains(side.log);
                });
                for (const auto& side : found.sides) {
                    if (lacks_stuck_rank && side.site != nullptr) {
                        held.insert(side.log);
                    }
                }
            }
            std::erase_if(stuck, [&](const RankLog* log) { return !held.contains(log); });
        }
        return !stuck.empty();
    }

    static std::string place_in_channel(const Disagreement& found) {
        const CollectiveSite& site = *std::ranges::max(found.sides, {}, &Disagreement::Side::call).site;
        if (site.is_point_to_point()) {
            return fmt::format("message {} between them", found.position + 1);
        }
        const bool is_world = std::ssize(site.ranks) == found.sides.front().log->member.world_size;
        return fmt::format(
            "collective {} of {}", grouped_digits(found.position + 1),
            is_world && site.group == "0" ? "the job" : "the group of " + ranks_text(site.ranks));
    }

    static RanksByText calls_of(const Sides& sides) {
        RanksByText calls;
        for (const auto& [log, site, call] : sides) {
            if (site != nullptr) {
                calls.add(log->member.rank, collective_text(*site), log->stacks[site->stack]);
            }
        }
        return calls;
    }

    Finding with_location(Finding finding) const {
        if (waiter_ != nullptr) {
            finding.message += fmt::format(" The job hung, and was ended after {:.0f} s.", waited_s_);
        }
        RanksByText location;
        for (const RankLog& log : logs_) {
            const bool waits = is_waiting(log, disagreements_);
            const std::vector<Frame> last = last_call_stack(log);
            location.add(log.member.rank, location_text(log, waits), last);
        }
        for (const auto& [text, stack, ranks] : location.entries) {
            finding.consequences.push_back(at_place(stack, fmt::format("{}: {}", ranks_text(ranks), text)));
        }
        return finding;
    }

    static std::vector<Consequence> uncaptured_places(const Disagreement& found) {
        std::vector<Consequence> places;
        for (const auto& [text, stack, ranks] : calls_of(found.ran_uncaptured).entries) {
            places.push_back(
                at_place(stack, fmt::format("{} came to an earlier {} from here, and the rest from elsewhere",
                                            ranks_text(ranks), text)));
        }
        return places;
    }

    Finding conflict(const Disagreement& found) const {
        const RanksByText calls = calls_of(found.sides);
        std::vector<std::string> parts;
        Finding finding{
            .rule = "collective-mismatch",
            .fix =
                "Give every rank the same collectives in the same order, with the same shapes and "
                "dtypes. Look for a branch on the rank or on the data, and pad what differs in size.",
            .stack = calls.rarest().stack};
        for (const auto& [text, stack, ranks] : calls.entries) {
            const Frame* place = user_frame(stack);
            parts.push_back(fmt::format("{} {} {}{}", ranks_text(ranks), ranks.size() == 1 ? "calls" : "call",
                                        text, place != nullptr ? " at " + place->short_location() : ""));
        }
        finding.message =
            fmt::format("The ranks disagree in {}: {}.", place_in_channel(found), fmt::join(parts, "; "));
        finding.consequences = uncaptured_places(found);
        return with_location(std::move(finding));
    }

    Finding missing_call(const Disagreement& found) const {
        std::vector<std::int64_t> came;
        std::vector<std::int64_t> missing;
        for (const auto& side : found.sides) {
            (side.site != nullptr ? came : missing).push_back(side.log->member.rank);
        }
        const RanksByText calls = calls_of(found.sides);
        return with_location(
            {.rule = "collective-mismatch",
             .message =
                 fmt::format("In {}, {} {} {}, and {} never {}.", place_in_channel(found), ranks_text(came),
                             came.size() == 1 ? "calls" : "call", calls.rarest().text, ranks_text(missing),
                             missing.size() == 1 ? "answers" : "answer"),
             .fix = std::string(
                        "Move the call out of any branch on the rank, and give every rank as many batches, "
                        "or use DistributedDataParallel.join().") +
                    (lacks_rank_that_ended_by(found, "stopped")
                         ? " If a rank is only slow, give a longer --timeout."
                         : ""),
             .stack = calls.rarest().stack,
             .consequences = uncaptured_places(found)});
    }

    Finding lost_rank() const {
        const RankLog& lost = *first_to_fail_;
        const bool silent = lost.ending.kind.empty();
        return with_location(
            {.rule = "rank-lost",
             .message = fmt::format("Rank {}, on {}, was the first to go: it {}.", lost.member.rank,
                                    lost.member.node, ending_text(lost.ending)),
             .fix =
                 silent ? "Look for os._exit() or a SIGKILL, which the kernel sends when memory runs out."
                 : lost.ending.signal == SIGTERM || lost.ending.signal == SIGHUP
                     ? "Look for who sent that: a scheduler, or the launcher when a rank on another node "
                       "failed."
                     : "Look at its own output, and at the native code that it called after this collective.",
             .stack = lost.is_paused() ? lost.pause.stack : last_call_stack(lost)});
    }

    Finding unexplained_wait() const {
        const CollectiveSite& site = waiter_->sites[waiter_->calls.back()];
        const bool sees_all = std::ssize(logs_) == waiter_->member.world_size;
        return with_location(
            {.rule = sees_all && first_to_fail_ == nullptr ? "collective-mismatch" : "collective-timeout",
             .message = fmt::format("Rank {} waits in {}, which does not end.", waiter_->member.rank,
                                    collective_text(site)),
             .fix =
                 first_to_fail_ != nullptr
                     ? fmt::format("Fix the exception of rank {}.", first_to_fail_->member.rank)
                 : sees_all
                     ? "Pair each receive with a send that comes no later, and check the links between the "
                       "nodes."
                     : "The cause may be on another node: give graphstep the folders of all nodes together.",
             .stack = last_call_stack(*waiter_)});
    }

    std::span<const RankLog> logs_;
    std::vector<Disagreement> disagreements_;
    const RankLog* waiter_ = nullptr;
    double waited_s_ = 0;
    const RankLog* first_to_fail_ = nullptr;
};

/// Workers that are seeded apart may yield the same batches in another order.
bool share_batches(const RankLog& one, const RankLog& other) {
    const auto shared = std::ranges::count_if(
        one.batches, [&](std::uint64_t batch) { return std::ranges::count(other.batches, batch) > 0; });
    return 2 * shared > std::ssize(one.batches);
}

std::optional<Finding> same_data(std::span<const RankLog> logs) {
    for (const RankLog& log : logs) {
        std::vector<std::int64_t> alike;
        for (const RankLog& other : logs) {
            if (share_batches(log, other)) {
                alike.push_back(other.member.rank);
            }
        }
        if (alike.size() > 1) {
            return Finding{.rule = "same-data",
                           .severity = Severity::warning,
                           .message = fmt::format(
                               "The model is fed identical batches in {}, over its first {}, so they repeat "
                               "each other's work.",
                               ranks_text(alike), count_text(std::ssize(log.batches), "call")),
                           .fix =
                               "Shard by rank as well as by worker: use a DistributedSampler, or offset by "
                               "get_rank() in an IterableDataset. Ranks that split the model, and not the "
                               "data, are right as they are.",
                           .stack = log.model_call};
        }
    }
    return std::nullopt;
}

}  // namespace

std::vector<Finding> evaluate_job(std::span<const RankLog> logs) {
    std::vector<Finding> findings;
    for (const std::optional<Finding>& finding : {JobRules(logs).cause(), same_data(logs)}) {
        if (finding) {
            findings.push_back(*finding);
        }
    }
    return findings;
}

void note_stand_in(const Membership& job, std::vector<Finding>& findings) {
    if (job.peers == Peers::supplied) {
        findings.push_back(
            {.rule = "supplied-group",
             .severity = Severity::note,
             .message =
                 job.backend.empty()
                     ? "The code reads a launcher's variables, so graphstep set them for rank 0 of 1."
                     : fmt::format(
                           "The code needs a process group, so graphstep supplied one of one rank ({}).",
                           job.backend),
             .fix = "Nothing. --world-size N imitates one rank of many."});
    } else if (job.peers == Peers::imitated) {
        findings.push_back(
            {.rule = "made-up-values",
             .severity = Severity::note,
             .message = fmt::format("Rank {} of {} is imitated. What its collectives receive is made up, "
                                    "and so is all that follows from it.",
                                    job.rank, job.world_size),
             .fix = "For real values, run the job under its launcher with graphstep run."});
    }
}

bool is_job_finding(const Finding& finding) {
    return finding.rule.starts_with("collective-") || finding.rule == "rank-lost" ||
           finding.rule == "same-data";
}

HangReport find_hang(std::span<const RankLog> logs) {
    return JobRules(logs).hang();
}

}  // namespace graphstep
