#include "core/debugger/stepping.h"

#include <gtest/gtest.h>

#include "core/protocol/engine_client.h"
#include "tests/core/fixtures.h"
#include "tests/core/refusal.h"

namespace graphstep {
namespace {

/// Two replays of four ops. The middle two are in a module.
class Steps : public testing::Test {
protected:
    Cursor op(OpId id, int replay = 0) const { return {replay, outline.node_of_op.at(id)}; }
    Cursor module() const { return {0, outline[op(1).node].parent}; }
    Stepping from(Cursor cursor) const { return {capture.symbols, capture.main(), outline, 2, cursor}; }

    Capture capture = CaptureBuilder()
                          .run()
                          .op("sin", 1)
                          .op("mul", 2, {}, 4, "block")
                          .op("add", 3, {}, 4, "block")
                          .op("sin", 4)
                          .capture;
    Outline outline = build_outline(capture);
};

TEST(StepByLine, StopsAtEachLinesLastOpBothWays) {
    const Capture capture =
        CaptureBuilder().run().op("sin", 1).op("mul", 1).op("add", 2).op("cos", 3).op("neg", 3).capture;
    const Outline outline = build_outline(capture);
    const auto step = [&](OpId from, int direction) {
        const auto next =
            Stepping{capture.symbols, capture.main(), outline, 1, {0, outline.node_of_op[from]}}.step_line(
                direction);
        return next ? outline[next->node].first_op : no_id;
    };
    EXPECT_EQ((std::vector{step(0, 1), step(1, 1), step(2, 1), step(4, 1)}), (std::vector{1, 2, 4, no_id}));
    EXPECT_EQ((std::vector{step(4, -1), step(3, -1), step(2, -1), step(1, -1)}),
              (std::vector{2, 2, 1, no_id}));
}

TEST_F(Steps, GoOnIntoTheNextReplayAndStopAtTheEnds) {
    EXPECT_EQ(from(op(0)).step_op(1), op(1));
    EXPECT_EQ(from(op(3)).step_op(1), op(0, 1));
    EXPECT_EQ(from(op(0, 1)).step_over(-1), op(3));
    EXPECT_EQ(from(op(0)).step_op(-1), std::nullopt);
    EXPECT_EQ(from(op(3, 1)).step_over(1), std::nullopt);
    EXPECT_EQ(from(op(0)).step_kernel(1), std::nullopt);
}

TEST_F(Steps, GoOverIntoAndOutOfAModule) {
    EXPECT_EQ(from(op(0)).step_over(1), module());
    EXPECT_EQ(from(module()).step_over(1), op(3));
    EXPECT_EQ(from(module()).step_into(), op(1));
    EXPECT_EQ(from(op(2)).step_into(), op(3));
    EXPECT_EQ(from(op(2)).step_out(), module());
    EXPECT_EQ(from(module()).step_out(), std::nullopt);
    EXPECT_EQ(from(op(0)).position_of(module()).position, 3);
}

TEST_F(Steps, StopAtABreakpointOrAtTheGivenPlace) {
    const std::vector breakpoints{parse_breakpoint(capture.symbols, capture.main(), outline, "sin")};
    EXPECT_EQ(from(op(0)).next_breakpoint(breakpoints, false, {}).cursor, op(3));
    EXPECT_EQ(from(op(0)).next_breakpoint(breakpoints, false, op(2)).cursor, op(2));
    EXPECT_EQ(from(op(0, 1)).next_breakpoint(breakpoints, true, {}).cursor, op(3));
    EXPECT_FALSE(from(op(3, 1)).next_breakpoint(breakpoints, false, {}).found());
}

TEST_F(Steps, FindAPlaceAndATensorsProducer) {
    EXPECT_EQ(from(op(3)).next_at_place("sin"), op(0).node);
    EXPECT_EQ(from(op(0)).next_at_line({"/home/model.py", 3}), op(2).node);
    EXPECT_EQ(refusal_of([&] { from(op(0)).next_at_place("sin if nan"); }),
              "a condition belongs in a breakpoint");

    const std::vector<Operand> operands = operands_of(capture.symbols, capture.main(), 2);
    EXPECT_EQ(from(op(2)).producer(operands.front(), operands).value_or(Stepping::Producer()).op, 1);
    EXPECT_EQ(from(op(2)).consumers(operands.front()), std::vector{3});
}

TEST(Requests, ArriveAsTheyWereSent) {
    const InScenario<FirstMismatchRequest> sent{{HUGE_VAL}, {.replays = 3}, KnownFault{1, 2, "it faulted"}};
    const auto arrived = std::get<InScenario<FirstMismatchRequest>>(
        decode_request(FirstMismatchRequest::kind, parse_json(json_text(parameters_of(sent)))));
    EXPECT_EQ(arrived.request.tolerance, HUGE_VAL);
    EXPECT_EQ(arrived.scenario, sent.scenario);
    EXPECT_EQ(arrived.known_fault.value_or(KnownFault()).message, "it faulted");
    EXPECT_EQ(refusal_of([] { decode_request("dance", {}); }), "the engine knows no request named dance");
}

TEST(Requests, AnAnswerOfTheWrongTypeIsARefusal) {
    const Answer<WatchRequest> answer({.message = {Json(3)}});
    EXPECT_FALSE(answer.is_done());
    EXPECT_TRUE(answer.error.starts_with("the engine's answer is malformed"));
}

}  // namespace
}  // namespace graphstep
