#include <gtest/gtest.h>

#include "core/rules/evaluate.h"
#include "core/rules/registry.h"
#include "core/rules/run_rules.h"
#include "tests/core/log_fixtures.h"

namespace graphstep {
namespace {

/// Graph 0 reads allocation 1 and fills allocation 2.
LogBuilder one_graph(const std::string& gradient_of = {}) {
    return LogBuilder().capture(1, 0, {graph_input(1), graph_output(2, gradient_of)});
}

TEST(DeadInput, NeedsAReplayAfterTheFreeAndIsReportedOnce) {
    LogBuilder log = one_graph().replay(2).at(3, Free{1});
    EXPECT_EQ(findings_of(log), "");
    EXPECT_EQ(findings_of(log.replay(4).replay(5)), "dead-input at 3 in graph0");
    EXPECT_TRUE(log.findings().at(0).finding.message.starts_with(
        "x is freed at train.py:3, but the replay at train.py:4"));
}

TEST(DeadInput, ConcernsOnlyTheGraphsThatReadIt) {
    LogBuilder log = one_graph().capture(2, 1, {graph_input(5)}).at(3, Free{1}).replay(4, 1);
    EXPECT_EQ(findings_of(log), "");
    EXPECT_EQ(findings_of(log.replay(5, 0)), "dead-input at 3 in graph0");
}

TEST(DeadInput, MemoryInAGraphsPoolOutlastsItsTensor) {
    EXPECT_EQ(
        findings_of(one_graph().capture(2, 1, {graph_input(2)}).at(3, Free{2}).replay(4, 0).replay(5, 1)),
        "");
}

TEST(DeadInput, AVariableThatIsBoundToALikeTensor) {
    EXPECT_EQ(findings_of(one_graph().at(3, VariableRebound{0, "x", 1, 7, true}).replay(4)),
              "dead-input at 3 in graph0");
}

TEST(DeadInput, ANameThatIsOnlyUsedAgainIsNoFault) {
    for (const VariableRebound& change :
         {VariableRebound{0, "x", 1, 7, false}, VariableRebound{0, "x", 1, 1, true, true},
          VariableRebound{0, "x", 1, 5, true}}) {
        EXPECT_EQ(findings_of(one_graph().capture(2, 1, {graph_input(5)}).at(3, change).replay(4)), "");
    }
}

TEST(OverwrittenOutput, NeedsAReplayBetweenTheViewAndTheRead) {
    LogBuilder log = one_graph().replay(2);
    const OutputRead read{0, 3, std::ssize(log.events)};
    EXPECT_EQ(findings_of(log.at(4, read)), "");
    EXPECT_EQ(findings_of(log.replay(5).at(6, read).at(7, read)), "overwritten-output at 3 in graph0");
}

TEST(LostGradient, IsFoundUnlessAGraphHoldsTheOptimizersStep) {
    EXPECT_EQ(findings_of(one_graph("weight").at(3, Free{2}).replay(4).replay(5)),
              "lost-gradient at 3 in graph0");
    EXPECT_EQ(
        findings_of(one_graph("weight").at(2, OptimizerSetting{0, 0, "lr", "1"}).at(3, Free{2}).replay(4)),
        "");
    EXPECT_EQ(findings_of(one_graph("weight").capture(2, 1, {graph_input(2)}).at(3, Free{2}).replay(4)), "");
}

TEST(LostGradient, NamesEveryWeight) {
    std::vector<GraphMemory> gradients;
    for (AllocationId id = 1; id <= 12; ++id) {
        gradients.push_back(graph_output(id, "weight" + std::to_string(id)));
    }
    LogBuilder log = LogBuilder().capture(1, 0, gradients);
    for (const GraphMemory& gradient : gradients) {
        log.at(3, Free{gradient.allocation});
    }
    ASSERT_EQ(findings_of(log.replay(4).replay(5)), "lost-gradient at 3 in graph0");
    EXPECT_NE(log.findings()[0].finding.message.find("weight10, weight11, weight12."), std::string::npos);
}

TEST(FrozenValue, ASettingIsComparedWithThatOfItsOwnGroup) {
    LogBuilder log =
        one_graph().at(2, OptimizerSetting{0, 0, "lr", "0.1"}).at(2, OptimizerSetting{0, 1, "lr", "0.2"});
    EXPECT_EQ(findings_of(log), "");
    EXPECT_EQ(findings_of(log.at(5, OptimizerSetting{0, 1, "lr", "0.1"})), "frozen-value at 2 in graph0");
}

TEST(ChangedInput, ACallIsComparedWithThePreparedShapes) {
    LogBuilder log =
        one_graph().at(2, ReplayArguments{0, "float32[4]"}).at(3, ReplayArguments{0, "float32[4]"});
    EXPECT_EQ(findings_of(log.at(4, ReplayArguments{0, "float32[3]"})), "changed-input at 4 in graph0");
}

TEST(EmptyGraph, IsNotSaidOfACaptureThatFailedOrWasNotRecorded) {
    EXPECT_EQ(findings_of(LogBuilder().capture(1, 0, {})), "empty-graph at 1 in graph0");
    EXPECT_EQ(findings_of(LogBuilder().at(1, CaptureEnd{0, "a", "it failed"}).at(2, CaptureEnd{1})), "");
}

TEST(SingleEvents, AreReportedOnceForEachLine) {
    const CompileDecision skip{"A region", "it mutates"};
    EXPECT_EQ(
        findings_of(LogBuilder().at(1, skip).at(1, skip).at(2, skip).at(3, UncaughtException{"ValueError"})),
        "compile-skip at 1; compile-skip at 2; exception at 3");
}

TEST(Gaps, MissingEventsGiveNotCheckedAndNameTheRules) {
    const std::vector<GraphFinding> found =
        one_graph().at(2, Gap{.missing = event_group::memory}).replay(3).findings();
    ASSERT_EQ(found.size(), 1U);
    EXPECT_EQ(verdict_of({&found[0].finding, 1}), Verdict::not_checked);
    EXPECT_NE(found[0].finding.message.find("(dead-input)"), std::string::npos);
    EXPECT_EQ(found[0].finding.message.find("(overwritten-output)"), std::string::npos);
}

TEST(Verdicts, AFailureComesBeforeAnErrorAndAnErrorBeforeAGap) {
    std::vector<Finding> findings{finding_of("non-finite", ""), folded_norms_finding(2)};
    EXPECT_EQ(verdict_of(findings), Verdict::replayable);
    findings.push_back(finding_of("not-checked", ""));
    EXPECT_EQ(verdict_of(findings), Verdict::not_checked);
    findings.push_back(finding_of("dead-input", ""));
    EXPECT_EQ(verdict_of(findings), Verdict::not_replayable);
    EXPECT_EQ(verdict_of(findings, true), Verdict::failed);
}

TEST(RunRules, NameTheFirstReasonWhyARunLeftNothing) {
    const auto rule = [](const RunOutcome& outcome) {
        const std::vector<Finding> findings = evaluate_run(outcome);
        return findings.empty() ? "" : findings.front().rule;
    };
    EXPECT_EQ(rule({.has_imported_torch = true}), "");
    EXPECT_EQ(rule({.has_imported_torch = true, .has_left_nothing = true}), "no-capture");
    EXPECT_EQ(rule({.module = {"Net"}, .has_imported_torch = true, .has_left_nothing = true}),
              "no-such-module");
    EXPECT_EQ(rule({.module = {"Net"}, .has_imported_torch = true, .startup_problem = "too old"}),
              "not-recorded");
}

}  // namespace
}  // namespace graphstep
