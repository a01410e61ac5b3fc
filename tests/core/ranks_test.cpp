#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "core/analysis/capture_timeline.h"
#include "core/analysis/imitation.h"
#include "core/analysis/memory_profile.h"
#include "core/analysis/run_edits.h"
#include "core/base/files.h"
#include "core/export/rank_stack.h"
#include "tests/core/rank_fixtures.h"

namespace graphstep {
namespace {

constexpr std::int64_t one_us = 1000;
constexpr std::int64_t one_ms = 1000 * one_us;

/// Runs ranks on one true clock, so that what the alignment should find is known.
class SimulatedJob {
public:
    SimulatedJob(int ranks, unsigned seed, std::int64_t end_noise_ns = 20 * one_us)
        : random_(seed), end_noise_ns_(end_noise_ns), now_(ranks), calls_(ranks) {}

    std::int64_t up_to(std::int64_t most) {
        return std::uniform_int_distribution<std::int64_t>(0, most)(random_);
    }
    std::int64_t now(int rank) const { return now_[rank]; }
    void work(int rank, std::int64_t ns) { now_[rank] += ns; }
    void all_work(std::int64_t ns, std::int64_t jitter_ns) {
        std::ranges::for_each(now_, [&](std::int64_t& time) { time += ns + up_to(jitter_ns); });
    }

    /// Of all ranks, unless some are named.
    void meet(const CollectiveCall& call = {.kind = "all_reduce"}, std::vector<int> group = {}) {
        if (group.empty()) {
            group.resize(now_.size());
            std::iota(group.begin(), group.end(), 0);
        }
        const std::int64_t last = now_[std::ranges::max(group, {}, [&](int rank) { return now_[rank]; })];
        for (const int rank : group) {
            leave(rank, call, last + one_ms + up_to(end_noise_ns_));
        }
    }

    void leave(int rank, CollectiveCall call, std::int64_t end_ns) {
        call.time = {now_[rank], end_ns - now_[rank]};
        calls_[rank].push_back(std::move(call));
        now_[rank] = end_ns;
    }

    /// What a profiler with a clock that is `ahead_ns` wrong records between two true times.
    RankCalls record(int rank, std::int64_t ahead_ns = 0, std::int64_t from_ns = 0,
                     std::int64_t to_ns = -1) const {
        to_ns = to_ns < 0 ? now_[rank] : to_ns;
        RankCalls recorded{rank, to_ns - from_ns, from_ns + ahead_ns};
        for (CollectiveCall call : calls_[rank]) {
            if (call.time.start_ns >= from_ns && call.time.end_ns() <= to_ns) {
                call.time.start_ns -= from_ns;
                recorded.calls.push_back(call);
            }
        }
        return recorded;
    }

    std::vector<RankCalls> record_all() const {
        std::vector<RankCalls> all;
        all.reserve(now_.size());
        for (int rank = 0; rank < std::ssize(now_); ++rank) {
            all.push_back(record(rank));
        }
        return all;
    }

private:
    std::mt19937 random_;
    std::int64_t end_noise_ns_;
    std::vector<std::int64_t> now_;
    std::vector<std::vector<CollectiveCall>> calls_;
};

/// Each step has three collectives that look alike, and `slow` loses 8 ms before the first.
SimulatedJob training(int ranks, unsigned seed, int steps, int slow = no_id) {
    SimulatedJob job(ranks, seed);
    for (int step = 0; step < steps; ++step) {
        if (slow != no_id) {
            job.work(slow, 8 * one_ms);
        }
        for (const std::int64_t work_ms : {30, 10, 10}) {
            job.all_work(work_ms * one_ms, one_ms);
            job.meet();
        }
    }
    return job;
}

Lateness lateness_of(const std::vector<RankCalls>& members) {
    return find_straggler(members, align_ranks(members));
}

TEST(Ranks, WrongClocksShiftedWindowsAndLostEventsDoNotHideTheStraggler) {
    for (unsigned seed = 0; seed < 60; ++seed) {
        SCOPED_TRACE(seed);
        const int ranks = 2 + static_cast<int>(seed % 5);
        const int slow = static_cast<int>(seed / 5) % ranks;
        SimulatedJob job = training(ranks, seed, 30, slow);
        std::vector<RankCalls> members;
        std::vector<std::int64_t> starts;
        std::vector<std::int64_t> errors;
        for (int rank = 0; rank < ranks; ++rank) {
            starts.push_back(job.up_to(600 * one_ms));
            errors.push_back(job.up_to(seed % 2 == 0 ? 10'000 * one_ms : 100 * one_ms));
            members.push_back(job.record(rank, errors.back(), starts.back(), starts.back() + 1200 * one_ms));
            std::erase_if(members.back().calls,
                          [&](const CollectiveCall& /*call*/) { return job.up_to(9) == 0; });
        }
        const RankAlignment alignment = align_ranks(members);
        for (int rank = 1; rank < ranks; ++rank) {
            const RankClock& clock = alignment.clocks[rank];
            ASSERT_EQ(clock.aligned_with, 0);
            EXPECT_NEAR(clock.start_ns - alignment.clocks[0].start_ns, starts[rank] - starts[0], 20 * one_us);
            EXPECT_NEAR(*clock.ahead_ns, errors[rank] - errors[0], 20 * one_us);
        }
        EXPECT_EQ(find_straggler(members, alignment).straggler, slow);
    }
}

TEST(Ranks, TheDelayIsTheOneThatWasInjected) {
    SimulatedJob job(3, 1);
    for (int step = 0; step < 10; ++step) {
        job.all_work(50 * one_ms + job.up_to(5 * one_ms), 0);
        job.work(1, step % 2 == 0 ? 7 * one_ms : 0);
        job.meet();
    }
    const Lateness found = lateness_of({job.record(0), job.record(1, 3000 * one_ms), job.record(2, -one_ms)});
    EXPECT_EQ(found.straggler, 1);
    EXPECT_EQ(found.by_rank[1].late_in, 5);
    EXPECT_EQ(found.by_rank[1].matched, 10);
    EXPECT_NEAR(found.by_rank[1].late_ns, 35 * one_ms, 200 * one_us);
    EXPECT_NEAR(found.by_rank[2].waited_ns, 35 * one_ms, 200 * one_us);
    EXPECT_EQ(found.by_rank[0].late_ns + found.by_rank[1].waited_ns, 0);
}

TEST(Ranks, NoneIsNamedForJitterASingleHiccupOrTwoSlowRanks) {
    for (unsigned seed = 0; seed < 40; ++seed) {
        SimulatedJob jittery(2 + static_cast<int>(seed % 3), seed);
        for (int step = 0; step < 40; ++step) {
            jittery.all_work(10 * one_ms, 10 * one_ms);
            jittery.meet();
        }
        EXPECT_EQ(lateness_of(jittery.record_all()).straggler, no_id) << seed;
    }
    SimulatedJob hiccup = training(2, 0, 20);
    hiccup.work(1, 200 * one_ms);
    hiccup.meet();
    EXPECT_NE(lateness_of(hiccup.record_all()).summary.find("too seldom"), std::string::npos);

    SimulatedJob two(4, 0);
    for (int step = 0; step < 30; ++step) {
        two.all_work(10 * one_ms, one_ms);
        two.work(2, 5 * one_ms);
        two.work(3, 5 * one_ms);
        two.meet();
    }
    EXPECT_TRUE(lateness_of(two.record_all()).summary.starts_with("No single straggler"));
}

TEST(Ranks, OnTheHostAFewTimeSlicesMakeNoStraggler) {
    const auto straggler = [](int steps, std::int64_t delay_ms, bool on_host) {
        SimulatedJob job(2, 0);
        for (int step = 0; step < steps; ++step) {
            job.all_work(5 * one_ms + job.up_to(5 * one_ms), 0);
            job.work(1, delay_ms * one_ms);
            job.meet({.kind = "all_reduce", .on_host = on_host});
        }
        return lateness_of(job.record_all()).straggler;
    };
    EXPECT_EQ(straggler(6, 8, true), no_id);
    EXPECT_EQ(straggler(6, 8, false), 1);
    EXPECT_EQ(straggler(4, 20, true), 1);
    EXPECT_EQ(straggler(30, 8, true), 1);
}

TEST(Ranks, OtherStepsOfTheSameProgramAreNotMatched) {
    for (unsigned seed = 0; seed < 40; ++seed) {
        const SimulatedJob job = training(2, seed, 30, 1);
        const std::int64_t later = (700 + 10 * seed) * one_ms;
        const RankAlignment alignment =
            align_ranks({job.record(0, 0, 0, 600 * one_ms), job.record(1, 0, later, later + 600 * one_ms)});
        EXPECT_TRUE(alignment.collectives.empty()) << seed;
        EXPECT_EQ(alignment.clocks[1].start_ns, later) << seed;
    }
}

TEST(Ranks, StepsThatAreAllAlikeAreToldApartByTheClocksOrTheirNumbers) {
    SimulatedJob job(2, 0, 0);
    for (int step = 0; step < 20; ++step) {
        job.all_work(99 * one_ms, 0);
        job.meet({.kind = "all_reduce", .group = "0", .sequence = step});
    }
    const auto start_found = [&](std::int64_t ahead_ns, bool numbered) {
        std::vector members{job.record(0, 0, 0, 1000 * one_ms), job.record(1, ahead_ns, 600 * one_ms)};
        for (RankCalls& member : members) {
            for (CollectiveCall& call : member.calls) {
                call.sequence = numbered ? call.sequence : no_id;
            }
        }
        const RankClock clock = align_ranks(members).clocks[1];
        return clock.aligned_with == no_id ? -1 : clock.start_ns;
    };
    EXPECT_EQ(start_found(7 * one_ms, false), 600 * one_ms);
    EXPECT_EQ(start_found(60'000 * one_ms, false), -1);
    EXPECT_EQ(start_found(60'000 * one_ms, true), 600 * one_ms);
}

TEST(Ranks, TheProfilersStepNumbersStandInForClocksThatAreFarOff) {
    SimulatedJob regular(2, 0, 0);
    for (int step = 0; step < 20; ++step) {
        regular.all_work(99 * one_ms, 0);
        regular.meet();
    }
    std::vector members{regular.record(0, 0, 0, 1000 * one_ms),
                        regular.record(1, 60'000 * one_ms, 600 * one_ms)};
    members[0].steps = {{0, 0}, {7, 700 * one_ms}};
    members[1].steps = {{7, 110 * one_ms}};
    EXPECT_EQ(align_ranks(members).clocks[1].start_ns, 600 * one_ms);

    // The ends alone would fit, but both the clocks and the numbers say that these are other steps.
    const SimulatedJob job = training(2, 0, 10);
    members = {job.record(0), job.record(1, 60'000 * one_ms)};
    EXPECT_FALSE(align_ranks(members).collectives.empty());
    members[0].steps = {{0, 0}};
    members[1].steps = {{1000, 0}};
    EXPECT_TRUE(align_ranks(members).collectives.empty());
}

TEST(Ranks, ADelayThatIsPassedOnThroughSubGroupsStaysWithItsSource) {
    for (const bool named : {true, false}) {
        SimulatedJob job(4, 3);
        std::int64_t injected = 0;
        const auto meet = [&](const char* kind, const char* name, const std::vector<int>& group) {
            job.meet({.kind = kind, .group = named ? name : ""}, group);
        };
        for (int step = 0; step < 12; ++step) {
            job.all_work(40 * one_ms + job.up_to(4 * one_ms), 0);
            const std::int64_t delay = 9 * one_ms + job.up_to(2 * one_ms);
            job.work(3, delay);
            injected += delay;
            meet("all_gather", "1", {0, 1});
            meet("all_gather", "2", {2, 3});
            job.all_work(5 * one_ms, 0);
            meet("all_reduce", "3", {0, 2});
            meet("all_reduce", "4", {1, 3});
        }
        std::vector<RankCalls> members = job.record_all();
        *members[3].clock_ns += 2 * one_ms;
        const Lateness found = lateness_of(members);
        EXPECT_EQ(found.straggler, 3) << named << found.summary;
        EXPECT_LT(found.by_rank[2].late_ns, one_ms) << named;
        EXPECT_NEAR(found.by_rank[2].waited_ns, injected, one_ms) << named;
    }
}

TEST(Ranks, ARankThatLeavesABroadcastEarlyDoesNotClearTheLateOne) {
    SimulatedJob job(3, 0);
    job.all_work(5 * one_ms, 0);
    job.work(2, 60 * one_ms);
    const CollectiveCall broadcast{.kind = "broadcast", .group = "0", .sequence = 0};
    job.leave(1, broadcast, 6 * one_ms);
    job.meet(broadcast, {0, 2});
    job.all_work(20 * one_ms, 0);
    job.work(0, one_ms);
    job.meet({.kind = "all_reduce", .group = "0", .sequence = 1});
    const Lateness found = lateness_of(job.record_all());
    EXPECT_EQ(found.straggler, 2);
    EXPECT_NEAR(found.by_rank[2].late_ns, 60 * one_ms, 100 * one_us);
}

TEST(Ranks, CapturesThatBeganAtDifferentTimesEndTheirCollectiveTogether) {
    const TemporaryFolder folder;
    save_capture(rank_capture({Peers::real, 0, 3}, 10 * one_ms, 95 * one_ms), folder.path() / "a.gstep");
    save_capture(rank_capture({Peers::real, 2, 3}, 70 * one_ms, 75 * one_ms), folder.path() / "b.gstep");
    const TraceOptions options;
    const std::vector<OpenedFile> ranks =
        stack_ranks(find_job_files({folder.path()}, options.progress), options);
    const RankStack& stack = *ranks.front().stack;
    EXPECT_EQ(ranks[1].timeline->stacked->zero_ns, -20 * one_ms);
    EXPECT_EQ(stack.lateness.straggler, 1);
    EXPECT_EQ(stack.lateness.by_rank[1].late_ns, 80 * one_ms);
    EXPECT_EQ(stack.absent_ranks(), (std::vector<std::array<int, 2>>{{1, 1}}));
    EXPECT_EQ(resolve_rank(folder.path().string() + "@2"), folder.path() / "b.gstep");
}

TEST(Ranks, ACollectiveThatHungAlignsNothingAndIsNamed) {
    const TemporaryFolder folder;
    for (const int rank : {0, 1}) {
        Capture capture = rank_capture({Peers::real, rank, 3}, (10 + 50 * rank) * one_ms, 95 * one_ms);
        auto& run = capture.runs.front();
        remove_ops(run, {false, false, false, true});
        run.finished = run.ops.edit_back().finished = false;
        save_capture(capture, folder.path() / (std::to_string(rank) + ".gstep"));
    }
    const TraceOptions options;
    const std::vector<OpenedFile> ranks =
        stack_ranks(find_job_files({folder.path()}, options.progress), options);
    EXPECT_EQ(ranks[1].stack->lateness.straggler, no_id);
    EXPECT_EQ(ranks[1].timeline->stacked->rank_lateness, "not aligned; stopped in collective::all_reduce");
}

TEST(Ranks, ImitatedRanksNameNoStragglerAndTheirValuesAreMadeUp) {
    const Capture capture = rank_capture({Peers::imitated, 1, 3}, 10 * one_ms, 95 * one_ms);
    EXPECT_TRUE(calls_in_capture(capture, 1).calls.empty());
    const ImitatedValues imitated(capture);
    EXPECT_FALSE(imitated.holds(1, 4));
    EXPECT_FALSE(imitated.holds(2, 2));
    EXPECT_TRUE(imitated.holds(2, 3));
    EXPECT_TRUE(imitated.holds(3, 0));
    EXPECT_TRUE(imitated.holds(4, 4));
    EXPECT_FALSE(ImitatedValues(rank_capture({Peers::real, 1, 3}, 20, 30)).holds(2, 3));
}

TEST(Ranks, WhatACollectiveReceivedTakesNoMemory) {
    const MemoryProfile memory = memory_profile(rank_capture({Peers::real, 0, 3}, 20, 30).main());
    EXPECT_EQ(memory.resident_bytes, 16);
    EXPECT_EQ(memory.live_bytes, (std::vector<std::int64_t>{32, 48, 32, 48}));
}

TEST(Ranks, ACollectiveHasAStreamAndALaneToItselfUnlessThereIsOnlyOne) {
    const Capture capture = rank_capture({Peers::real, 0, 3}, 20, 30);
    const StreamAnalysis analysis(capture, 0);
    EXPECT_EQ(analysis.schedule.stream_of, (std::vector{0, 0, 1, 0}));
    EXPECT_EQ(analysis.schedule.collective_stream, 1);
    EXPECT_EQ(analysis.schedule.waits, (Edges{{}, {}, {1}, {2}}));
    EXPECT_EQ(analysis.schedule_for(1).streams, 1);
    EXPECT_EQ(analysis.schedule_for(1).collective_stream, -1);

    const Timeline timeline = capture_timeline(capture, build_outline(capture), analysis);
    int found = 0;
    for (const LaneRow& row : timeline.rows) {
        for (const Slice& slice : row.content.slices()) {
            const bool is_reduce = timeline.labels[slice.label].title == "all_reduce";
            EXPECT_EQ(is_reduce, timeline.lanes[row.lane].name == "collectives");
            found += is_reduce ? 1 : 0;
        }
    }
    EXPECT_EQ(found, std::ssize(timeline.sections));
}

}  // namespace
}  // namespace graphstep
