#include <gtest/gtest.h>
#include <spdlog/fmt/ranges.h>

#include "core/rules/evaluate.h"
#include "core/rules/registry.h"
#include "tests/core/fixtures.h"

namespace graphstep {
namespace {

/// "host-sync at 2", for each finding that is no note.
std::string findings_of(Capture& capture) {
    evaluate(capture, nullptr);
    std::vector<std::string> lines;
    for (const Finding& finding : capture.findings) {
        EXPECT_GE(finding.severity, rule_with_id(finding.rule).severity);
        if (finding.severity != Severity::note) {
            lines.push_back(
                fmt::format("{} at {}", finding.rule, finding.stack.empty() ? 0 : finding.stack.back().line));
        }
    }
    return fmt::to_string(fmt::join(lines, "; "));
}

/// A capture of `mul` on line 1 and `relu` on line 2, whose retrace is begun.
CaptureBuilder captured() {
    return CaptureBuilder().run().op("mul", 1, {2.0}).op("relu", 2).run(RunKind::retrace);
}

Capture steady_model() {
    return captured().op("mul", 1, {2.0}).op("relu", 2).capture;
}

TEST(CaptureRules, TheSameOpsInEachCallAreReplayable) {
    Capture capture = steady_model();
    EXPECT_EQ(findings_of(capture), "");
    EXPECT_EQ(capture.verdict, Verdict::replayable);
}

TEST(CaptureRules, EachKindOfDifferenceBetweenCallsHasItsRule) {
    for (auto [capture, expected] :
         {std::pair(captured().op("mul", 1, {3.0}).op("relu", 2).capture, "frozen-value at 1"),
          std::pair(captured().op("mul", 1, {2.0}).op("tanh", 3).capture, "host-control at 2"),
          std::pair(captured().op("mul", 1, {2.0}).op("relu", 2, {}, 3).capture, "dynamic-shape at 2")}) {
        EXPECT_EQ(findings_of(capture), expected);
        EXPECT_EQ(capture.verdict, Verdict::not_replayable);
    }
}

TEST(CaptureRules, WhatPythonDidBetweenOpsHasItsRule) {
    for (const auto& [kind, expected, verdict] :
         {std::tuple(HostEventKind::read, "host-sync at 2", Verdict::not_replayable),
          std::tuple(HostEventKind::unrecorded_ops, "not-checked at 2", Verdict::not_checked),
          std::tuple(HostEventKind::virtual_gpu_limit, "not-checked at 2", Verdict::not_checked)}) {
        Capture capture = steady_model();
        for (graphstep::Run& run : capture.runs) {
            run.events.push_back({kind, "item()", 1, 1, run.ops[1].stack});
        }
        EXPECT_EQ(findings_of(capture), expected);
        EXPECT_EQ(capture.verdict, verdict);
    }
}

TEST(CaptureRules, EvaluatingAgainChangesNothing) {
    Capture capture = captured().op("mul", 1, {3.0}).op("relu", 2).capture;
    evaluate(capture, nullptr);
    Capture again = capture;
    evaluate(again, nullptr);
    EXPECT_TRUE(again == capture);
}

TEST(CaptureRules, AFailureOrALaterErrorSetsTheVerdict) {
    Capture capture = steady_model();
    evaluate(capture, nullptr);
    add_finding(capture, finding_of("dead-input", ""));
    EXPECT_EQ(capture.verdict, Verdict::not_replayable);

    capture.failure = {.kind = Failure::Kind::killed, .message = "signal 9"};
    EXPECT_EQ(findings_of(capture), "crash at 0");
    EXPECT_EQ(capture.verdict, Verdict::failed);
}

}  // namespace
}  // namespace graphstep
