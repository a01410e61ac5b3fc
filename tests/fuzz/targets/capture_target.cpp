#include "core/analysis/capture_timeline.h"
#include "core/analysis/dependencies.h"
#include "core/analysis/imitation.h"
#include "core/analysis/op_errors.h"
#include "core/analysis/operands.h"
#include "core/debugger/geometry.h"
#include "core/debugger/lineage.h"
#include "core/debugger/stop_point.h"
#include "core/export/diff_tables.h"
#include "core/report/check_report.h"
#include "core/report/diff_report.h"
#include "core/report/gpu_text.h"
#include "core/report/info_report.h"
#include "core/report/markdown_report.h"
#include "core/trace/describe.h"
#include "tests/core/rank_fixtures.h"
#include "tests/fuzz/targets/capture_rows.h"
#include "tests/fuzz/targets/fuzz_target.h"
#include "tests/fuzz/targets/log_chunks.h"
#include "tests/fuzz/targets/product_uses.h"

namespace graphstep {
namespace {

/// Has what the released files lack: modules, a backward pass, host events, a loop that varies, and
/// mismatches.
Capture training_capture() {
    CaptureBuilder builder;
    for (const auto& [kind, turns] : {std::pair(RunKind::capture, 2), std::pair(RunKind::retrace, 3)}) {
        builder.run(kind).op("mul", 1, {0.5 * turns}, 4, "encoder");
        for (int turn = 0; turn < turns; ++turn) {
            builder.op("add", 2, {Argument::Integers{1, 2}}, 4, "encoder.block");
        }
        builder.op("mul", 1, {Named{Named::Kind::dtype, "float32"}}, turns);
    }
    Capture capture = builder.capture;
    capture.verdict = Verdict::not_replayable;
    Run& run = capture.runs[0];
    run.calls.edit(0).end_op = 3;
    run.calls.edit(1).parent = 0;
    run.calls.edit(1).outputs = {3};
    run.ops.edit(3).backward = true;
    run.ops.edit(3).forward_op = run.ops.edit(3).call = 0;
    run.outputs = {{"output.0", "result", 4}};
    run.events = {{HostEventKind::read, "item()", 1, 1, 0, 0}};
    run.non_finite = {{1, 2, 1}};
    capture.findings = {{.rule = "host-control",
                         .stack = {{"/home/model.py", 2, "forward"}},
                         .run = 0,
                         .op = 1,
                         .consequences = {{"also here", "/home/model.py", 1}}}};
    capture.sources["/home/model.py"][2] = "x = x + 1";
    capture.replayable_parts = {{"encoder", "Block", 3, 0.5}};
    capture.replay_checks = {
        {1,
         {.compared_ops = 4,
          .ops = {{0, "float32", true, 1e-7, 0, 1e-7, 1e-7, 0}, {1, "float32", false, 0.5}},
          .operands = {{"weight", 0, {1, 0.5, 1}, 1}},
          .outputs = {{"output.0", "float32", 2, {1, 0.5, 1}, {1}, 1, 1.5, {0.5}, {1}}}}}};
    const std::vector<Interval> times{{0, 5}, {5, 5}, {10, 5}, {15, 5}};
    capture.replay_timing = {
        times, 20, 19, 25, 3, {30, 29, 35, 3}, {{18, 17, 19, 3}, times, {0, 1, 1, 0}, 2}};
    return capture;
}

std::filesystem::path saved_as(std::string_view name, const Capture& capture) {
    std::filesystem::path file = scratch_file(name, "");
    write_capture(file, capture);
    return file;
}

void use_summary(const CaptureSummary& summary) {
    info_json(summary);
    info_text(summary);
}

void use_reports(const Capture& capture) {
    use_summary({capture, capture_statistics(capture, 2)});
    check_text(capture);
    check_markdown(capture);
    nodes_text(capture);
    for (const char* until : {"", "1", "node:1", "encoder"}) {
        unless_refused([&] { find_stop_point(capture, until); });
    }
}

void use_panels(const Capture& capture, const Outline& outline) {
    const Run& run = capture.main();
    const ImitatedValues imitated(capture);
    const std::vector<OpId> last = last_uses(run);
    for (const OutlineNode& node : outline.nodes) {
        headline_tensor(run, node);
        for (const Operand& operand : operands_of(capture.symbols, run, node)) {
            const Tensor& tensor = run.tensors[operand.tensor];
            imitated.holds(tensor.storage, operand.position);
            storage_text(capture.symbols, run, tensor.storage);
            lifetime_of(run, last, operand.tensor);
            producer_of(run, operand.tensor, operand.position);
            consumers_of(run, operand.tensor, operand.position);
            aliases_of(run, operand.tensor);
            index_of(tensor, element_of(tensor, {}));
        }
    }
    for (OpId op = 0; op < std::ssize(run.ops); ++op) {
        call_text(capture.symbols, run, run.ops[op]);
        backward_ops_of(run, op);
    }
}

void use_diff(const RunDiff& diff, std::optional<ValueComparison> values) {
    if (values) {
        errors_by_op(*values, diff);
    }
    const DiffReport report{"left", "right", diff, std::move(values), why_values_cannot_be_compared(diff)};
    report.json();
    report.text();
    table_text(run_diff_table(diff, "left", "right"));
    const Run& left = diff.left.run();
    for (OpId op = 0; op < std::ssize(left.ops); ++op) {
        for (const Operand& operand : operands_of(diff.left.symbols(), left, op)) {
            counterpart_of(left, {operand.tensor, operand.position}, diff.right.run(), diff.partners);
        }
    }
}

void use_diffs(const Capture& capture) {
    static const Capture other = training_capture();
    if (capture.main_run != no_id) {
        const RunRef shown{&capture, capture.main_run};
        use_diff(diff_runs(shown, {&other, 0}), {});
        if (const std::optional<RunDiff> diff = diff_with_differing_run(shown)) {
            use_diff(*diff, {});
        }
    }
    for (const ReplayCheck& check : capture.replay_checks) {
        if (capture.captured_run() != no_id && !check.values.exact()) {
            use_diff(diff_runs({&capture, capture.captured_run()}, {&capture, check.run}), check.values);
        }
    }
}

void check_capture(const std::filesystem::path& file) {
    unless_refused([&] { info_text(CaptureReader(file).read_summary()); });
    unless_refused([&] { use_summary(CaptureReader(file).read_summary(true)); });
    const Capture capture = CaptureReader(file).read();
    use_reports(capture);
    const Outline outline = build_outline(capture);
    const StreamAnalysis analysis(capture, capture.options.streams);
    use_graph(capture, outline, analysis, false);
    use_timeline(std::make_shared<const Timeline>(capture_timeline(capture, outline, analysis)));
    use_panels(capture, outline);
    use_diffs(capture);
    if (capture.environment.job.peers != Peers::none) {
        static const std::filesystem::path peer =
            saved_as("peer.gstep", rank_capture({Peers::real, 0, 3, "gloo", "a"}, 1000, 9000));
        use_as_ranks(peer, file);
    }
}

}  // namespace

FuzzTarget capture_target() {
    const auto seed = [](const Capture& capture) { return chunks_of_log(saved_as("seed.gstep", capture)); };
    return {"capture",
            [](std::string_view chunks) { check_capture(seal_chunks(chunks)); },
            {seed(CaptureReader(released_capture(1)).read()), seed(CaptureReader(released_capture(2)).read()),
             seed(training_capture()), seed(rank_capture({Peers::real, 1, 3, "gloo", "b"}, 8000, 9000))},
            "b0 b128 b255"};
}

FuzzTarget migration_target() {
    return {
        "migration",
        [](std::string_view rows) { check_capture(seal_rows(rows)); },
        {rows_of_capture(released_capture(1)), rows_of_capture(released_capture(2)),
         rows_of_capture(released_capture(3))},
        "allocation constant upload rebind random capture-query failed warning prepare module graph supplied "
        "imitated memcpy memset child-graph conditional complex number generator object float nan inf -inf "
        "float16 bool send recv barrier as_strided set_ resize_"};
}

}  // namespace graphstep
