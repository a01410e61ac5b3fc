#include <gtest/gtest.h>

#include <cmath>

#include "core/report/coverage_report.h"
#include "core/triton/numbers.h"
#include "tests/core/program_fixtures.h"

namespace graphstep {
namespace {

using Phase = CompiledWork::Phase;

ProgramBuilder compiled_step(bool wants_graphs = true) {
    return ProgramBuilder().allocate(1, 1).add(2, CompiledFunction{0, "step", wants_graphs});
}

CompileDecision decision_of(CompileDecision::Kind kind, std::string reason = "a reason") {
    return {"step", std::move(reason), kind, false, 0};
}

void record_and_replay(ProgramBuilder& log, GraphId graph) {
    log.begin(9, graph).add(9, CompiledRecording{graph, 0, no_id, "the graph of step"});
    log.op(3, "neg", {rows(1)}, {}).op(4, "neg", {rows(1)}, {}).end(9).launch(9, graph);
}

TEST(Coverage, CountsAReplayAsItsLaunchesAndEachReasonOnce) {
    ProgramBuilder log = compiled_step();
    log.add(9, CompiledWork{0, Phase::call}).add(9, CompiledWork{0, Phase::warm_up});
    log.op(3, "neg", {rows(1)}, {}).op(4, "neg", {rows(1)}, {});
    for (int call = 0; call < 2; ++call) {
        log.add(9, CompiledWork{0, Phase::call}).add(5, decision_of(CompileDecision::Kind::graph_break));
        log.op(5, "neg", {rows(1)}, {}).add(9, CompiledWork{0, Phase::copying_inputs});
        log.op(9, "copy_", {rows(1)}, {});
        call == 0 ? record_and_replay(log, 0) : void(log.launch(9));
        log.add(9, CompiledWork()).op(10, "neg", {rows(1)}, {});
    }
    EventEvaluator rules(log.names);
    for (const Event& event : log.events) {
        rules.see(event);
    }
    const FunctionCoverage step = rules.coverage().at(0);
    EXPECT_EQ(step.input_copies, 2);
    EXPECT_EQ(step.graphs, (std::vector<CoveredGraph>{{0, no_id, "the graph of step", "graph0", 2, 2}}));
    EXPECT_EQ(coverage_text(rules.coverage()),
              "== Coverage of torch.compile\nstep at train.py:2\n"
              "  In 3 calls, 4 of 8 launches (50%) ran in CUDA graphs. Warm-ups made 2 of the others. "
              "In the last call, 2 of 3 launches (67%) did.\n"
              "  Graph break (2 times) at train.py:5: a reason\n\n");
}

TEST(Coverage, AShareIsNeverRoundedToAllOrNothing) {
    EXPECT_EQ(share_text({1000, 999}), "999 of 1,000 launches (99%)");
    EXPECT_EQ(share_text({1000, 1}), "1 of 1,000 launches (1%)");
}

TEST(CompileSkip, TheRecompileLimitMattersOnlyWhereGraphsAreWanted) {
    const CompileDecision limit = decision_of(CompileDecision::Kind::recompile_limit);
    EXPECT_EQ(findings_of(compiled_step().add(3, limit).add(3, limit)), "compile-skip at 3");
    EXPECT_EQ(findings_of(compiled_step(false).add(3, limit)), "");
}

TEST(GraphPerShape, BeginsWithTheNinthShape) {
    ProgramBuilder log = compiled_step();
    for (int shape = 2; shape <= 12; ++shape) {
        log.add(shape, decision_of(CompileDecision::Kind::new_shape));
        EXPECT_EQ(findings_of(log), shape < 9 ? "" : "graph-per-shape at 9");
    }
}

TEST(RerecordedGraph, GraphsThatTakeTurnsAreNotWasted) {
    ProgramBuilder log = compiled_step();
    for (GraphId graph = 0; graph < 6; ++graph) {
        record_and_replay(log.add(9, decision_of(CompileDecision::Kind::rerecording)), graph);
    }
    EXPECT_EQ(findings_of(ProgramBuilder(log).add(10, ProcessEnd())), "rerecorded-graph at 9");
    for (GraphId graph = 0; graph < 6; ++graph) {
        log.launch(9, graph);
    }
    EXPECT_EQ(findings_of(log.add(10, ProcessEnd())), "");
}

TEST(OverwrittenOutput, OfCompiledCodeIsReportedOnceWithTheOverwritingCall) {
    const CompiledOutputUse use{no_id, 3, 4};
    const std::vector<GraphFinding> found = compiled_step().add(5, use).add(6, use).findings();
    ASSERT_EQ(found.size(), 1);
    EXPECT_EQ(found[0].finding.stack.back().line, 3);
    EXPECT_NE(found[0].finding.message.find("The call at train.py:4 begins a new step"), std::string::npos);
}

TEST(TritonNumbers, EveryFiniteNumberOfASmallTypeKeepsItsBits) {
    for (const char* name : {"f16", "bf16", "f8E4M3FN", "f8E5M2"}) {
        const triton::ElementType type = triton::element_type(name);
        for (std::uint64_t bits = 0; bits < std::uint64_t{1} << type.bits; ++bits) {
            triton::Elements elements{triton::decode(bits, type)};
            if (std::isfinite(triton::real_of(elements[0]))) {
                triton::narrow(elements, type);
                ASSERT_EQ(triton::encode(elements[0], type), bits) << name;
            }
        }
    }
}

TEST(TritonNumbers, TiesGoToEvenAndOnlyFloat8Saturates) {
    const auto rounded = [](double real, const char* name) {
        triton::Elements elements{triton::element_of(real)};
        triton::narrow(elements, triton::element_type(name));
        return triton::real_of(elements[0]);
    };
    EXPECT_EQ(rounded(257, "bf16"), 256);
    EXPECT_EQ(rounded(259, "bf16"), 260);
    EXPECT_EQ(rounded(65520, "f16"), INFINITY);
    EXPECT_EQ(rounded(-1e6, "f8E4M3FN"), -448);
}

}  // namespace
}  // namespace graphstep
