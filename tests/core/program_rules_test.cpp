#include <gtest/gtest.h>

#include <random>

#include "tests/core/program_fixtures.h"

namespace graphstep {
namespace {

/// Stream 0 has written the first two rows of tensor 1.
ProgramBuilder half_written() {
    return ProgramBuilder().allocate(1, 1).op(2, "fill_", {}, {rows(1, 0, 2)});
}

/// Graph 0 negates tensor 1 into tensor 2.
ProgramBuilder negating_graph() {
    return ProgramBuilder()
        .allocate(1, 1)
        .begin(2)
        .allocate(3, 2, 0, 1)
        .op(3, "neg", {rows(1)}, {rows(2)})
        .end(2);
}

TEST(StreamRace, NeedsSharedBytesAndNoWait) {
    EXPECT_EQ(findings_of(half_written().on(2).op(4, "neg", {rows(1, 1, 3)}, {})), "stream-race at 4");
    EXPECT_EQ(findings_of(half_written().on(2).op(4, "neg", {rows(1, 2, 4)}, {})), "");
    EXPECT_EQ(findings_of(half_written().on(2).wait_for(3, 0).op(4, "neg", {rows(1)}, {})), "");
    EXPECT_EQ(
        findings_of(half_written().on(1).wait_for(3, 0).on(2).wait_for(3, 1).op(4, "neg", {rows(1)}, {})),
        "");
}

TEST(StreamRace, AReplayRunsOnTheCurrentStream) {
    EXPECT_EQ(findings_of(negating_graph().launch(4).op(5, "neg", {rows(2)}, {})), "");
    EXPECT_EQ(findings_of(negating_graph().launch(4).on(1).op(5, "neg", {rows(2)}, {})),
              "stream-race at 5 in graph0");
}

TEST(HostRace, TheHostMustWaitForTheCopy) {
    ProgramBuilder log =
        ProgramBuilder().on(no_id).allocate(1, 1).on(0).op(2, "copy_", {rows(1)}, {}).on(no_id);
    EXPECT_EQ(findings_of(ProgramBuilder(log).op(4, "fill_", {}, {rows(1)})), "host-race at 4");
    EXPECT_EQ(
        findings_of(log.add(3, Synchronize{Synchronize::Scope::stream, 0}).op(4, "fill_", {}, {rows(1)})),
        "");
}

TEST(ReusedBlock, IsPreventedByRecordStream) {
    const auto reuse = [](ProgramBuilder log) {
        return findings_of(log.add(6, Free{1}).on(0).allocate(7, 2, 1).op(7, "fill_", {}, {rows(2)}));
    };
    ProgramBuilder log = half_written().on(2).wait_for(3, 0).op(4, "neg", {rows(1)}, {});
    EXPECT_EQ(reuse(log), "reused-block at 4");
    EXPECT_EQ(reuse(log.add(5, RecordStream{1, 2})), "");
}

TEST(SharedPool, AnOutputMustBeReadBeforeTheOtherGraphRuns) {
    ProgramBuilder log = negating_graph().add(4, Free{2});
    log.begin(5, 1).allocate(6, 3, 2, 1).op(6, "neg", {rows(1)}, {rows(3)}).end(5);
    EXPECT_EQ(findings_of(ProgramBuilder(log).launch(7, 0).launch(8, 1).op(9, "neg", {rows(3)}, {})), "");
    EXPECT_EQ(findings_of(ProgramBuilder(log).launch(7, 1).launch(8, 0).op(9, "neg", {rows(3)}, {})),
              "shared-pool at 8 in graph0");
    EXPECT_EQ(findings_of(log.launch(7, 0).on(2).launch(8, 1)), "shared-pool at 8 in graph1");
}

TEST(OverwrittenActivations, ABackwardPassNeedsItsOwnForwardPass) {
    ProgramBuilder log = negating_graph().begin(4, 1).op(5, "neg", {rows(2)}, {}).end(4).launch(6);
    const Replay backward{1, 0, 0, log.events.back().number};
    EXPECT_EQ(findings_of(ProgramBuilder(log).add(8, backward)), "");
    EXPECT_EQ(findings_of(log.launch(7).add(8, backward)), "overwritten-activations at 7 in graph0");
}

TEST(CaptureErrors, NameTheWorkThatIsNotJoinedOrIsLeftOut) {
    ProgramBuilder forked =
        ProgramBuilder().allocate(1, 1).begin(2).on(2).wait_for(3, 1).op(4, "neg", {rows(1)}, {});
    EXPECT_EQ(findings_of(forked.end(2, {}, "capturing stream has unjoined work")),
              "unjoined-stream at 4 in graph0");
    EXPECT_TRUE(forked.findings().at(0).explains_failure);
    EXPECT_EQ(findings_of(ProgramBuilder().begin(2).add(3, OpLaunch{0, 2}).end(2)),
              "other-stream at 3 in graph0");
    EXPECT_EQ(findings_of(ProgramBuilder().begin(2).add(3, CaptureCall{0}).end(2)),
              "reseeded-generator at 3 in graph0");
}

TEST(CaptureErrors, AnotherThreadIsBlamedOnlyIfTheCaptureFails) {
    ProgramBuilder log = ProgramBuilder().begin(2).add(3, CudaError{"operation not permitted"});
    log.events.back().thread = 1;
    EXPECT_EQ(findings_of(ProgramBuilder(log).end(2)), "");
    EXPECT_EQ(findings_of(log.end(2, {}, "due to a previous error during capture")),
              "other-thread at 3 in graph0");
}

TEST(UnsetValues, AnOutputHasNoneBeforeTheFirstReplay) {
    EXPECT_EQ(findings_of(negating_graph().op(5, "equal", {rows(2)}, {})),
              "unreplayed-output at 5 in graph0");
    EXPECT_EQ(findings_of(negating_graph().launch(4).op(5, "equal", {rows(2)}, {})), "");
}

TEST(UnsetValues, PaddingMayBeSlicedAway) {
    const auto read = [](ProgramBuilder log, std::int64_t end) {
        return findings_of(
            log.op(6, "copy_", {rows(9)}, {rows(1, 0, 2)}).launch(7).op(8, "equal", {rows(2, 0, end)}, {}));
    };
    const ProgramBuilder unset = negating_graph().add(4, Uninitialized{1, 128});
    const ProgramBuilder stale = negating_graph().op(4, "copy_", {rows(9)}, {rows(1)}).launch(5);
    EXPECT_EQ(read(unset, 2) + read(stale, 2), "");
    EXPECT_EQ(read(unset, 3), "uninitialized-value at 4 in graph0");
    EXPECT_EQ(read(stale, 3), "stale-padding at 6 in graph0");
}

TEST(UnzeroedGradient, MayPileUpUntilTheStep) {
    GraphMemory gradient = graph_input(2);
    gradient.gradient_of = "weight";
    gradient.weight = 1;
    ProgramBuilder log = ProgramBuilder().allocate(1, 1).allocate(1, 2).begin(2);
    log.op(3, "add_", {rows(2)}, {rows(2)}).inside(3, "_engine_run_backward").end(2, {gradient});
    log.launch(4).launch(4).op(5, "add_", {rows(1), rows(2)}, {rows(1)});
    EXPECT_EQ(findings_of(ProgramBuilder(log).op(6, "zero_", {}, {rows(2)}).launch(4)), "");
    EXPECT_EQ(findings_of(log.launch(4)), "unzeroed-gradient at 3 in graph0");
}

TEST(FrozenPython, AValueMayChangeIfItIsBackByTheReplayOrHasItsOwnGraph) {
    ProgramBuilder log =
        negating_graph().add(3, ValueRead{0, 7, "scale", "1"}).add(5, ValueChanged{0, 7, "2"});
    EXPECT_EQ(findings_of(ProgramBuilder(log).launch(6)), "frozen-value at 3 in graph0");
    EXPECT_EQ(findings_of(ProgramBuilder(log).add(5, ValueChanged{0, 7, "1"}).launch(6)), "");
    EXPECT_EQ(findings_of(log.add(3, ValueRead{1, 7, "scale", "2"}).launch(6)), "");
}

TEST(FrozenPython, TheFirstReplayStandsForTheCallThatDrew) {
    ProgramBuilder log =
        negating_graph().add(3, ValueRead{0, 7, "random", "", ValueRead::Kind::random, true}).launch(4);
    EXPECT_EQ(findings_of(log), "");
    EXPECT_EQ(findings_of(log.launch(4)), "host-control at 3 in graph0");
}

TEST(CapturedState, IsLostAtTheSecondReplay) {
    const auto replayed_twice = [](const StateChanged& change) {
        return findings_of(negating_graph().add(3, change).launch(4).launch(4));
    };
    EXPECT_EQ(replayed_twice({0, StateChanged::Kind::optimizer, "step", 0, 2}), "state-reset at 3 in graph0");
    EXPECT_EQ(replayed_twice({0, StateChanged::Kind::rebound, "hidden", 1, 2}), "stale-state at 3 in graph0");
    EXPECT_EQ(replayed_twice({0, StateChanged::Kind::made, "table", 0, 2}), "");
}

TEST(WarmUpValue, GoesStaleWhenItsSourceChanges) {
    ProgramBuilder log =
        ProgramBuilder().allocate(1, 1).allocate(2, 2).op(2, "_to_copy", {rows(1)}, {rows(2)});
    log.begin(3).op(2, "neg", {rows(2)}, {}).end(3).launch(4);
    EXPECT_EQ(findings_of(log), "");
    EXPECT_EQ(findings_of(log.op(5, "fill_", {}, {rows(1)}).launch(4)), "warm-up-value at 2 in graph0");
}

TEST(WarmUpStatistics, MayBePutBack) {
    const auto update = [](ProgramBuilder& log) { log.op(2, "lerp_", {rows(2), rows(1)}, {rows(2)}); };
    const auto use = [](ProgramBuilder log) {
        return findings_of(log.op(5, "copy_", {rows(9)}, {rows(1)}).launch(6).op(7, "neg", {rows(2)}, {}));
    };
    ProgramBuilder log = ProgramBuilder().allocate(1, 1).allocate(1, 2).op(1, "zeros", {}, {rows(1)});
    update(log);
    update(log.begin(3));
    EXPECT_EQ(use(log.end(3)), "warm-up-statistics at 2 in graph0");
    EXPECT_EQ(use(log.op(4, "copy_", {rows(8)}, {rows(2)})), "");
}

ByteRange random_view(std::mt19937& random) {
    std::vector<std::int64_t> sizes(random() % 4);
    std::vector<std::int64_t> strides;
    std::int64_t elements = 1;
    for (std::int64_t& size : sizes) {
        size = 1 + static_cast<std::int64_t>(random() % 4);
        elements += (size - 1) * strides.emplace_back(random() % 13);
    }
    const int element_bytes = 1 << (random() % 3);
    return {1,
            element_bytes * static_cast<std::int64_t>(random() % 12),
            element_bytes * elements,
            element_bytes,
            sizes,
            strides};
}

std::set<std::int64_t> bytes_of(const ByteRange& view) {
    std::set<std::int64_t> bytes;
    for (int byte = 0; byte < view.element_bytes; ++byte) {
        bytes.insert(view.offset + byte);
    }
    for (std::size_t dim = 0; dim < view.sizes.size(); ++dim) {
        for (const std::int64_t byte : std::set(bytes)) {
            for (std::int64_t index = 1; index < view.sizes[dim]; ++index) {
                bytes.insert(byte + index * view.strides[dim] * view.element_bytes);
            }
        }
    }
    return bytes;
}

TEST(ByteRanges, AgreeWithAListOfEveryByte) {
    std::mt19937 random(22);  // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 5000; ++trial) {
        const ByteRange first = random_view(random);
        const ByteRange second = random_view(random);
        const std::set<std::int64_t> bytes = bytes_of(first);
        const std::set<std::int64_t> others = bytes_of(second);
        const auto is_shared = [&](std::int64_t byte) { return bytes.contains(byte); };
        ASSERT_EQ(overlap(first, second), std::ranges::any_of(others, is_shared)) << trial;
        ByteSet set;
        set.add(first);
        ASSERT_EQ(set.contains(second), std::ranges::all_of(others, is_shared)) << trial;
    }
}

/// A log with gaps, or a damaged one, may hold any events in any order.
TEST(ProgramRules, TakeEventsInAnyOrder) {
    std::mt19937 random(22);  // NOLINT(bugprone-random-generator-seed)
    const auto below = [&](int end) { return static_cast<int>(random() % end); };
    const std::array ops{"add_",  "copy_",         "zeros",      "sum",       "mm",    "cat",
                         "stack", "lerp_",         "index_put_", "embedding", "equal", "native_batch_norm",
                         "addmm", "_foreach_add_", "_to_copy",   "mv"};
    const auto views = [&] {
        std::vector<ByteRange> ranges(below(3));
        for (ByteRange& range : ranges) {
            range = random_view(random);
            range.allocation = below(5);
        }
        return ranges;
    };
    for (int trial = 0; trial < 300; ++trial) {
        ProgramBuilder log;
        for (int line = 1; line < 100; ++line) {
            const AllocationId id = 1 + below(4);
            const GraphId graph = below(2);
            const std::array<Event::Detail, 10> others{
                Free{id},
                Uninitialized{id, 128},
                Replay{graph, below(3), below(3) - 1},
                Replay{graph, 0},
                GraphDestroy{graph},
                RecordStream{id, below(3)},
                UnseenWrite{id},
                VariableRebound{graph, "x", id, below(5), true},
                StateChanged{graph, static_cast<StateChanged::Kind>(below(6)), "x", below(5), id, line},
                CaptureEnd{
                    graph, "graph", "", false, {graph_input(id), graph_output(1 + below(4), "weight")}}};
            switch (below(10)) {
                case 0:
                    log.allocate(line, id, below(3), below(2));
                    break;
                case 1:
                    below(2) == 0 ? log.begin(line, graph) : log.on(below(3)).wait_for(line, below(3));
                    break;
                case 2:
                    log.add(line, others.back()).end(line);
                    break;
                case 3:
                case 4:
                case 5:
                    log.add(line, others.at(below(10)));
                    break;
                default:
                    log.op(line, ops.at(below(ops.size())), views(), views(), below(4));
            }
        }
        for (const GraphFinding& found : log.findings()) {
            ASSERT_NE(found.finding.rule, "not-checked") << trial << ": " << found.finding.message;
        }
    }
}

}  // namespace
}  // namespace graphstep
