#include <gtest/gtest.h>

#include "core/base/files.h"
#include "core/log/replay_start.h"
#include "core/report/program_activity.h"
#include "tests/core/fixtures.h"
#include "tests/core/program_fixtures.h"

namespace graphstep {
namespace {

using NanOrigin = NonFiniteResult::Origin;

/// Graph 0 makes tensor 2 of tensor 1, and graph 1 makes tensor 4 of tensor 3.
ProgramBuilder two_graphs() {
    ProgramBuilder log;
    for (const GraphId graph : {0, 1}) {
        const AllocationId input = 1 + 2 * graph;
        log.allocate(1, input).op(1, "zeros", {}, {rows(input)});
        log.begin(2, graph)
            .allocate(3, input + 1, 0, graph + 1)
            .op(3, "neg", {rows(input)}, {rows(input + 1)});
        log.end(2, {graph_input(input), graph_output(input + 1)});
    }
    return log;
}

NonFiniteResult nan_in(GraphId graph, NanOrigin origin) {
    return {.graph = graph,
            .replay = 1,
            .result = "y",
            .has_nans = true,
            .origin = origin,
            .nans = 1,
            .input = "x",
            .written_at = 20};
}

TEST(NonFiniteReplays, AreReportedAtTheOpOrAtTheLineThatWroteTheInput) {
    EXPECT_EQ(findings_of(two_graphs().launch(10).add(3, nan_in(0, NanOrigin::op))),
              "non-finite at 3 in graph0");
    EXPECT_EQ(findings_of(two_graphs().launch(10).add(3, nan_in(0, NanOrigin::input))),
              "non-finite at 20 in graph0");
    NonFiniteResult overflow = nan_in(0, NanOrigin::op);
    overflow.is_in_float16_gradients = true;
    EXPECT_EQ(findings_of(two_graphs().launch(10).add(3, overflow)), "");
}

TEST(NonFiniteReplays, AreReportedOnceIfOneGraphHandsItsNanToAnother) {
    const auto second_graph_reads = [](std::vector<ByteRange> source) {
        ProgramBuilder log = two_graphs();
        log.launch(10).add(3, nan_in(0, NanOrigin::op)).op(20, "copy_", std::move(source), {rows(3)});
        return findings_of(log.launch(21, 1).add(3, nan_in(1, NanOrigin::input)));
    };
    EXPECT_EQ(second_graph_reads({rows(2)}), "non-finite at 3 in graph0");
    EXPECT_EQ(second_graph_reads({rows(1)}), "non-finite at 3 in graph0; non-finite at 20 in graph1");
}

TEST(FindingDiagrams, ShowBothAccessesOfARaceOnTheirStreams) {
    ProgramBuilder log;
    log.allocate(1, 1).op(2, "zeros", {}, {rows(1)}).on(2).op(3, "neg", {rows(1, 1, 2)}, {});
    const FindingDiagram diagram = log.findings().at(0).finding.diagram.value_or(FindingDiagram());
    ASSERT_EQ(diagram.accesses.size(), 2);
    EXPECT_TRUE(diagram.lacks_wait && diagram.accesses[0].writes && !diagram.accesses[1].writes);
    EXPECT_EQ(diagram.accesses[0].stream + ", " + diagram.accesses[1].stream, "the default stream, stream 2");
    EXPECT_EQ(std::pair(diagram.accesses[1].address, diagram.accesses[1].bytes),
              (std::pair<std::int64_t, std::int64_t>(512 + 32, 32)));
}

TEST(FindingDiagrams, ShowWhoHasOwnedAndWrittenAFreedInputEvenIfThatIsGoneToo) {
    ProgramBuilder log = two_graphs();
    log.add(10, Free{1}).allocate(11, 5, 1).op(12, "ones", {}, {rows(5)}).add(13, Free{5}).launch(14);
    const FindingDiagram diagram = log.findings().at(0).finding.diagram.value_or(FindingDiagram());
    std::string text;
    for (const MemoryOwner& owner : diagram.owners) {
        text += fmt::format("{} until {}; ", owner.name, owner.freed_at.line);
    }
    for (const MemoryAccess& access : diagram.accesses) {
        text += fmt::format("{} at {}; ", access.op, access.place.line);
    }
    EXPECT_EQ(
        text,
        "x until 10; a tensor from train.py:11 until 13; zeros at 1; ones at 12; neg in a replay at 14; ");
}

TEST(ProgramActivities, KeepEachFigureWithItsReplayWhereSomeWereNotMeasured) {
    ProgramBuilder log = two_graphs();
    log.add(4, GraphPorts{0, {}, {{"y"}}}).launch(10).launch(10).launch(10);
    log.add(0, ReplayOutputs{0, 1, {{1, 2}}})
        .add(0, ReplayOutputs{0, 3, {{5, 6}}})
        .add(0, ReplayOutputs{0, 9, {{7, 8}}});
    const TemporaryFolder folder;
    write_file(folder.path() / "log", "");
    log.write(folder.path() / "log", 4);
    ProgramActivityReader reader(folder.path() / "log");
    EXPECT_TRUE(reader.read_more());
    EXPECT_FALSE(reader.read_more());
    const ProgramActivity::Graph& graph = *reader.activity().graph_with_id("graph0");
    ASSERT_EQ(graph.measured_replays(), 3);
    EXPECT_TRUE(std::isnan(graph.figures_of(2, 0).maximum));
    EXPECT_EQ(graph.figures_of(3, 0).maximum, 6);
    EXPECT_EQ(graph.pools, std::set{1});
}

TEST(KeptReplays, OneThatNamesAStorageWhichTheCaptureLacksIsRefused) {
    Capture capture = CaptureBuilder().run().op("sin", 1).capture;
    const TemporaryFolder folder;
    write_file(folder.path() / "file", "");
    {
        LogWriter log(folder.path() / "file");
        capture.kept_replays = {{1, {}, log.add_blob(encode_replay_start({.memory = {{99, "key"}}}))}};
        write_capture(log, capture);
    }
    CaptureReader reader(folder.path() / "file");
    EXPECT_EQ(reader.read().kept_replays, capture.kept_replays);
    EXPECT_THROW(read_replay_start(reader, capture, capture.kept_replays.front()), InputError);
}

}  // namespace
}  // namespace graphstep
