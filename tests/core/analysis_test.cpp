#include <gtest/gtest.h>

#include "core/analysis/finding_changes.h"
#include "core/analysis/group_edges.h"
#include "core/analysis/op_knowledge.h"
#include "core/analysis/slice.h"
#include "core/analysis/tolerance.h"
#include "core/base/error.h"
#include "tests/core/fixtures.h"

namespace graphstep {
namespace {

TEST(Outline, GroupsByModuleAndJoinsTheGroups) {
    const Capture capture = CaptureBuilder()
                                .run()
                                .op("mm", 1, {}, 4, "a")
                                .op("relu", 1, {}, 4, "a")
                                .op("add", 2)
                                .op("mm", 3, {}, 4, "b")
                                .capture;
    const Outline outline = build_outline(capture);
    const IdList& top = outline[Outline::root].children;
    ASSERT_EQ(top.size(), 3U);
    EXPECT_EQ(outline[top[0]].title.get() + outline[top[1]].title.get() + outline[top[2]].title.get(),
              "aaddb");
    EXPECT_EQ(outline[top[0]].duration_ns, 14);

    std::vector<std::pair<NodeId, NodeId>> edges;
    const auto by_group = group_edges(capture, outline, StreamAnalysis(capture, 0));
    for (const GroupEdge& edge : by_group[Outline::root]) {
        edges.emplace_back(edge.from, edge.to);
    }
    EXPECT_EQ(edges, (decltype(edges){{GroupEdge::border, top[0]}, {top[0], top[1]}, {top[1], top[2]}}));
}

TEST(Outline, SplitsAFlatRunIntoGroupsThatGraphvizCanTake) {
    CaptureBuilder builder;
    builder.run();
    for (int op = 0; op < 20'000; ++op) {
        builder.op("add", 1);
    }
    const Outline outline = build_outline(builder.capture);
    EXPECT_EQ(outline[Outline::root].tasks, 20'000);
    for (const OutlineNode& node : outline.nodes) {
        ASSERT_LE(std::ssize(node.children), Outline::most_children);
    }
}

TEST(Slice, FollowsPythonsRules) {
    const std::vector<std::int64_t> sizes{4, 5, 10};
    using Axes = std::vector<AxisSlice>;
    EXPECT_EQ(parse_slice("", sizes), (Axes{{0, 4}, {0, 5}, {0, 10}}));
    EXPECT_EQ(parse_slice("[-1, ..., 2:-1:3]", sizes), (Axes{{3, 1, 1, true}, {0, 5}, {2, 3, 3}}));
    EXPECT_EQ(parse_slice("::-1, 3:1, 99:-99:-4,", sizes), (Axes{{3, 4, -1}, {0, 0}, {9, 3, -4}}));
    EXPECT_EQ(index_in_tensor(parse_slice("1, ::-2, 4:8", sizes), 6), (std::vector<std::int64_t>{1, 2, 6}));
    for (const char* bad : {"4", "-5", "0,0,0,0", "::0", "a", "1:2:3:4", ",0", "...,...", "[0"}) {
        EXPECT_THROW(parse_slice(bad, sizes), InputError) << bad;
    }
}

class Tolerances : public testing::Test {
protected:
    ValueVerdict classify(std::vector<OpError> errors, OpId stateless_ops = 0,
                          std::vector<OutputError> outputs = {}) const {
        return classify_difference(
            {.ops = std::move(errors), .outputs = std::move(outputs), .stateless_ops = stateless_ops},
            capture_.symbols, capture_.main());
    }

private:
    Capture capture_ = CaptureBuilder().run().op("mm", 1).op("mm", 2).capture;
};

TEST_F(Tolerances, TheSameErrorIsRoundingOrRealByDtype) {
    EXPECT_EQ(classify({{0, "bfloat16", true, 5e-3}}).kind, ValueVerdict::Kind::rounding);
    EXPECT_EQ(classify({{0, "float32", true, 5e-3}}).kind, ValueVerdict::Kind::real);
    EXPECT_EQ(classify({{0, "int64", true, 1e-9}}).kind, ValueVerdict::Kind::real);
}

TEST_F(Tolerances, MeasuredRoundingExcusesButLargeNoiseDoesNot) {
    EXPECT_EQ(classify({{0, "float32", true, 5e-3, 0, 2e-3}}).kind, ValueVerdict::Kind::rounding);
    EXPECT_EQ(classify({{0, "float32", true, 1e-4, 5e-5, 1e-7}}).kind, ValueVerdict::Kind::rounding);
    EXPECT_EQ(classify({{0, "float32", true, 0.5, 0.5, 1e-7}}).kind, ValueVerdict::Kind::real);
}

TEST_F(Tolerances, LargeNoiseExcusesOnlyOpsWithoutHiddenStateAndNothingAfterThem) {
    const OpError all_noise{0, "float32", true, 1.5, 1.2, 1};
    EXPECT_EQ(classify({all_noise}, 1).kind, ValueVerdict::Kind::rounding);
    EXPECT_EQ(classify({all_noise}, 0).kind, ValueVerdict::Kind::real);
    EXPECT_EQ(classify({all_noise, {1, "float32", false, 0.5, 1e-7, 1e-7}}, 2).op, 1);

    OutputError output{.name = "grad.bias", .dtype = "float32", .deviation = {16, 4e-9, 3e-9}, .noise = 2e-9};
    EXPECT_EQ(classify({}, 2, {output}).kind, ValueVerdict::Kind::rounding);
    EXPECT_EQ(classify({}, 1, {output}).kind, ValueVerdict::Kind::real);
    output.noise = 1e-10;
    EXPECT_EQ(classify({}, 2, {output}).kind, ValueVerdict::Kind::real);
}

TEST_F(Tolerances, Float64DecidesWhetherGrowthIsReal) {
    const OpError first{0, "float32", true, 1e-7, 0, 1e-7, 1e-7, 0};
    EXPECT_EQ(classify({first, {1, "float32", false, 0.5, 0, 1e-6, 0.5, 0}}).kind,
              ValueVerdict::Kind::rounding);
    const ValueVerdict verdict = classify({first, {1, "float32", false, 0.01, 0, 1e-6, 1e-6, 0.01}});
    EXPECT_EQ(std::pair(verdict.kind, verdict.op), std::pair(ValueVerdict::Kind::real, 1));
}

TEST(OpTable, AnEntryHoldsUntilTheReleaseThatMendsIt) {
    const Operator inverse{"aten::linalg_inv_ex", "", {"A", "check_errors"}};
    const graphstep::Run run{.tensors = {{.storage = 0, .dtype = "float32", .sizes = {4, 8, 32, 32}}},
                             .storages = {{}}};
    const Op op{.arguments = {{TensorRef{0}}, {false}}};
    EXPECT_NE(sync_cause_of({inverse, run, op}, torch_release("2.11.0+cu130")), nullptr);
    EXPECT_NE(sync_cause_of({inverse, run, op}, torch_release("")), nullptr);
    EXPECT_EQ(sync_cause_of({inverse, run, op}, torch_release("2.16.0a0+git")), nullptr);
    EXPECT_EQ(sync_cause_of({inverse, run, op}, torch_release("3.0")), nullptr);
}

TEST(FindingChanges, AFindingRemainsWhenItsLineMoves) {
    const auto capture_with = [](std::initializer_list<std::pair<int, const char*>> lines) {
        Capture capture{.verdict = Verdict::not_replayable};
        for (const auto& [line, code] : lines) {
            capture.sources["m.py"][line] = code;
            capture.findings.push_back(
                {.rule = "host-sync", .message = code, .stack = {{"m.py", line, "forward"}}});
        }
        return capture;
    };
    const FindingChanges changes = compare_findings(capture_with({{3, "print(a)"}, {4, "b.item()"}}),
                                                    capture_with({{3, "b.item()"}, {9, "c.cpu()"}}));
    EXPECT_EQ(changes.remains, (std::vector{true, false}));
    ASSERT_EQ(changes.fixed.size(), 1U);
    EXPECT_EQ(changes.fixed[0].message, "print(a)");
}

}  // namespace
}  // namespace graphstep
