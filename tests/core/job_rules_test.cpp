#include "core/rules/job_rules.h"

#include <gtest/gtest.h>

#include <numeric>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/log/rank_log_file.h"
#include "core/rules/rank_text.h"
#include "core/run/run_report.h"
#include "tests/core/refusal.h"

namespace graphstep {
namespace {

/// Ranks that are all still running.
struct LoggedJob {
    explicit LoggedJob(int size) {
        for (int rank = 0; rank < size; ++rank) {
            logs.push_back({.member = {Peers::real, rank, size}, .ending = {"stopped"}});
        }
    }

    void reduce(int rank, const std::vector<std::int64_t>& group, int line,
                const std::string& tensor = "float32[4]") {
        RankLog& log = logs[rank];
        log.calls.push_back(static_cast<std::int32_t>(log.sites.size()));
        log.sites.push_back(
            {{"all_reduce", ranks_text(group), group, "sum"}, "", {tensor}, log.calls.back()});
        log.stacks.push_back({{"train.py", line}});
    }

    void wait(int rank) { logs[rank].pause = {std::ssize(logs[rank].calls), 20, true}; }

    std::vector<RankLog> logs;
};

TEST(JobRules, ASlowRankIsWaitedForButACircleOfWaitsIsNot) {
    LoggedJob job(4);
    job.reduce(2, {2, 3}, 10);
    for (const int rank : {0, 1}) {
        job.reduce(rank, {0, 1}, 10);
        job.reduce(rank, {0, 1, 2, 3}, 11);
    }
    for (const int rank : {0, 1, 2}) {
        job.wait(rank);
    }
    EXPECT_EQ(find_hang(job.logs).seconds, 20);
    EXPECT_FALSE(find_hang(job.logs).is_final);

    job.reduce(3, {0, 1, 2, 3}, 11);
    job.wait(3);
    EXPECT_TRUE(find_hang(job.logs).is_final);
    const Finding finding = evaluate_job(job.logs).at(0);
    EXPECT_EQ(finding.stack.back().line, 10);
    EXPECT_TRUE(finding.message.starts_with("In collective 1 of the group of ranks 2 and 3, rank 2 calls"))
        << finding.message;
}

TEST(JobRules, TheOddRankOutIsBlamedAndTheRestAreToldOfOnce) {
    LoggedJob job(100);
    std::vector<std::int64_t> all(100);
    std::iota(all.begin(), all.end(), 0);
    for (int rank = 0; rank < 100; ++rank) {
        job.reduce(rank, all, rank == 37 ? 20 : 10, rank == 37 ? "float16[4]" : "float32[4]");
    }
    const Finding finding = evaluate_job(job.logs).at(0);
    EXPECT_EQ(finding.stack.back().line, 20);
    ASSERT_EQ(finding.consequences.size(), 2U);
    EXPECT_TRUE(finding.consequences[0].message.starts_with("ranks 0 to 36 and 38 to 99: "));
}

TEST(JobRules, ASkippedCallOfTheSameShapeIsTracedToWhereTheLinesPart) {
    LoggedJob job(2);
    for (const int line : {10, 11, 12}) {
        job.reduce(0, {0, 1}, line);
    }
    for (const int line : {10, 12}) {
        job.reduce(1, {0, 1}, line);
    }
    job.logs[1].ending = {"exit"};
    const Finding finding = evaluate_job(job.logs).at(0);
    EXPECT_EQ(finding.rule, "collective-mismatch");
    EXPECT_EQ(finding.consequences.at(0).line, 11);
}

TEST(JobRules, AWaitForAnotherNodeIsNoMismatch) {
    LoggedJob job(2);
    job.reduce(0, {0, 1}, 10);
    job.wait(0);
    job.logs.pop_back();
    EXPECT_FALSE(find_hang(job.logs).is_final);
    EXPECT_EQ(evaluate_job(job.logs).at(0).rule, "collective-timeout");
}

TEST(JobRules, BatchesInAnotherOrderAreTheSameData) {
    LoggedJob job(3);
    job.logs[0].batches = {1, 2, 3, 4};
    job.logs[1].batches = {1, 6, 7, 8};
    EXPECT_TRUE(evaluate_job(job.logs).empty());
    job.logs[2].batches = {2, 1, 4, 3};
    EXPECT_NE(evaluate_job(job.logs).at(0).message.find("ranks 0 and 2"), std::string::npos);
}

TEST(RankLog, ACutLineIsLeftOutAndABadOneIsNamed) {
    const TemporaryFolder folder;
    const std::string start =
        rank_log_line("stack", Json::array()) + rank_log_line("site", CollectiveSite{.stack = 0});
    write_file(folder.path() / "log", start + "0\n0\n{\"si");
    EXPECT_EQ(read_rank_log(folder.path() / "log").calls.size(), 2U);
    for (const char* line : {"1\n", "{\"site\":{\"stack\":4}}\n", "text\n"}) {
        write_file(folder.path() / "log", start + line);
        EXPECT_THROW(read_rank_log(folder.path() / "log"), InputError) << line;
    }
}

TEST(JobRules, NodesWhoseLogsClaimOneRankAreRefused) {
    const TemporaryFolder folder;
    std::vector<std::filesystem::path> nodes;
    for (const int rank : {0, 1}) {
        const std::string log = fmt::format("rank{}.jsonl", rank);
        write_file(folder.path() / log,
                   rank_log_line("member", Membership{Peers::real, 0, 2}) +
                       rank_log_line("stack", Json::array()) +
                       rank_log_line("site", CollectiveSite{{"barrier", "0", {0, 1}}, "", {}, 0}) +
                       (rank == 0 ? "0\n0\n" : ""));
        write_file(nodes.emplace_back(folder.path() / (log + ".json")),
                   json_text(run_report_json({.ranks = {{{Peers::real, rank, 2}, 0, log}}})));
    }
    EXPECT_NE(refusal_of([&] { read_job_reports(nodes); }).find("rank1.jsonl is the log of rank 0"),
              std::string::npos);
}

}  // namespace
}  // namespace graphstep
