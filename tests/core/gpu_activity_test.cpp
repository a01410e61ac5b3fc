#include <gtest/gtest.h>

#include "core/analysis/gpu_lanes.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/gpu/activity_join.h"
#include "core/log/capture_file.h"
#include "core/trace/validate.h"
#include "tests/core/fixtures.h"

namespace graphstep {
namespace {

constexpr std::uint64_t graph_id(std::uint64_t graph, std::uint64_t node) {
    return graph << 32 | node;
}

ActivityRecord kernel_record(const std::string& name, std::uint64_t start, std::uint64_t node_id,
                             std::uint32_t correlation = 9) {
    return {GpuEventKind::kernel, name, start, start + 10, 77, correlation, node_id, {4, 1, 1}};
}

ActivityRecord call_record(const std::string& name, std::uint64_t start, std::uint64_t end,
                           std::uint32_t correlation) {
    return {GpuEventKind::host_call, name, start, end, 0, correlation};
}

/// "name:op:node" for each event.
std::string summary_of(const JoinedActivity& joined) {
    std::string text;
    for (const GpuEvent& event : joined.events) {
        text += fmt::format("{}{}:{}:{}", text.empty() ? "" : " ", event.name, event.op, event.node);
    }
    return text;
}

class Joining : public testing::Test {
protected:
    JoinedActivity join(const Activity& activity) const {
        return join_launch(activity, Execution::one_stream,
                           {nodes, {graph_id(1, 7), graph_id(1, 5), graph_id(1, 6)}, 2}, nodes);
    }

    // Two kernels that only their ids tell apart.
    const std::vector<CudaNode> nodes{{.name = "k", .grid = {4, 1, 1}, .op = 0},
                                      {.name = "k", .grid = {4, 1, 1}, .op = 2},
                                      {.kind = CudaNodeKind::fill, .op = 2}};
};

TEST_F(Joining, ByTheExecutablesIdWhateverTheOrderOrTheKindOfRecord) {
    const JoinedActivity joined =
        join({{kernel_record("k", 130, graph_id(2, 7)), kernel_record("memset32", 150, graph_id(2, 6)),
               kernel_record("k", 110, graph_id(2, 5)), call_record("cudaGraphLaunch", 100, 105, 9),
               kernel_record("seed", 90, 0, 8), call_record("cudaLaunchKernel", 80, 85, 8)}});
    EXPECT_EQ(summary_of(joined), "cudaGraphLaunch:-1:-1 k:2:1 k:0:0 memset32:2:2");
    EXPECT_EQ(joined.trace, (GpuTrace{Execution::one_stream, 0, 0}));
    EXPECT_EQ(op_intervals(joined.events, 3), (std::vector<Interval>{{30, 10}, {40, 0}, {10, 50}}));
}

TEST_F(Joining, ByClonesWhenIdsHaveAnotherLayout) {
    const Activity activity{
        .records = {kernel_record("k", 10, 1001), kernel_record("k", 20, 1002), kernel_record("k", 30, 1003)},
        .clones = {{1001, 900}, {900, graph_id(1, 5)}, {1002, graph_id(1, 7)}, {1003, 1003}}};
    EXPECT_EQ(summary_of(join(activity)), "k:2:1 k:0:0 k:-1:-1");
}

TEST_F(Joining, WhatDisagreesOrHasNoTimesIsCountedNotGuessed) {
    Activity activity{
        .records = {kernel_record("other", 10, graph_id(2, 7)), kernel_record("k", 20, graph_id(2, 5)),
                    kernel_record("k", 30, graph_id(3, 7)), kernel_record("k", 0, graph_id(2, 6))},
        .dropped = 4};
    activity.records[1].grid = {8, 1, 1};
    const JoinedActivity joined = join(activity);
    EXPECT_EQ(summary_of(joined), "other:-1:-1 k:-1:-1 k:-1:-1");
    EXPECT_EQ(joined.trace, (GpuTrace{Execution::one_stream, 5, 3}));
}

TEST_F(Joining, EagerWorkFollowsItsCallsMark) {
    const Activity activity{
        .records = {call_record("cudaGetDevice", 1, 2, 1), call_record("cuLaunchKernel", 11, 13, 2),
                    call_record("cudaLaunchKernel", 10, 15, 2), kernel_record("k", 20, 0, 2),
                    kernel_record("another", 40, 0, 3), kernel_record("k", 60, 0, 4)},
        .marks = {{1, 0}, {2, 0}, {3, 2}}};
    const JoinedActivity joined = join_eager(activity, nodes);
    EXPECT_EQ(summary_of(joined), "cudaLaunchKernel:0:-1 k:0:0 another:2:-1 k:-1:-1");
    EXPECT_EQ(joined.trace.unmatched, 1);
}

Capture gpu_capture() {
    Capture capture = CaptureBuilder().run().op("sin", 1).op("cos", 2).capture;
    capture.options.device = "cuda";
    capture.gpu = {
        .trials = {{.nodes = 2, .replays = {{}}},
                   {.execution = Execution::many_streams, .error = "no", .error_code = 904}},
        .uncaptured_ops = {{{{"model.py", 3, "forward"}}, "a", "sin", 0}},
        .unrecorded = {{{.op = 1}, {{.name = "triton_kernel"}}}},
        .nodes = {{CudaNodeKind::kernel, "k<float>", {1, 2, 3}, {4, 5, 6}, 7, 0},
                  {.kind = CudaNodeKind::copy, .op = 1, .needs = {0}}},
        .traces = {{Execution::one_stream, 2, 1}},
        .events = {{Execution::one_stream, GpuEventKind::host_call, "cudaGraphLaunch", no_id, {0, 4}},
                   {Execution::one_stream, GpuEventKind::kernel, "k<float>", 0, {5, 10}, 0, 0},
                   {Execution::one_stream, GpuEventKind::copy, "memcpy", 0, {12, 10}, 1, 1},
                   {Execution::one_stream, GpuEventKind::kernel, "lost", 0, {30, 1}}},
        .untimed_because = "why",
        .fault = {710, "assert", Execution::model_graph, 0}};
    return capture;
}

TEST(GpuCapture, ComesBackFromItsFileWhole) {
    const TemporaryFolder folder;
    write_file(folder.path() / "gpu.gstep", "");
    write_capture(folder.path() / "gpu.gstep", gpu_capture());
    EXPECT_TRUE(CaptureReader(folder.path() / "gpu.gstep").read() == gpu_capture());
}

TEST(GpuCapture, IdsThatPointNowhereAreRefused) {
    const std::vector<std::function<void(GpuReport&)>> damages{
        [](GpuReport& gpu) { gpu.nodes[1].op = 2; },
        [](GpuReport& gpu) { gpu.nodes[0].needs = {1}; },
        [](GpuReport& gpu) { std::swap(gpu.nodes[0].op, gpu.nodes[1].op); },
        [](GpuReport& gpu) { gpu.events[1].node = 2; },
        [](GpuReport& gpu) { gpu.events[1].stream = 1'000'000; },
        [](GpuReport& gpu) { gpu.events[1].op = 5; },
        [](GpuReport& gpu) { gpu.trials[0].replays.resize(2); },
        [](GpuReport& gpu) { gpu.fault.run = 1; }};
    for (const auto& damage : damages) {
        Capture capture = gpu_capture();
        damage(capture.gpu);
        EXPECT_THROW(validate(capture), InputError);
    }
}

TEST(GpuCapture, ALaneDrawsOverlappingAndUnmatchedWorkAndCountsTheGaps) {
    const Capture capture = gpu_capture();
    const StreamAnalysis analysis(capture, 0);
    Timeline timeline;
    EXPECT_FALSE(add_gpu_section(timeline, capture, analysis, Execution::eager));
    ASSERT_TRUE(add_gpu_section(timeline, capture, analysis, Execution::one_stream));
    const Section& section = timeline.sections.at(0);
    ASSERT_EQ(section.lanes.size(), 2);
    EXPECT_EQ(timeline.lanes[section.lanes[0]].name, "host");
    const std::vector<RowId> work = timeline.work_rows_of(section.lanes[1]);
    ASSERT_EQ(work.size(), 2);
    ASSERT_EQ(timeline.slices(work[0]).size(), 2);
    EXPECT_EQ(timeline.labels.kind(timeline.slices(work[0])[1].label), SliceKind::unmatched);
    EXPECT_TRUE(section.method.ends_with("2 records dropped, 1 unmatched")) << section.method;
}

}  // namespace
}  // namespace graphstep
