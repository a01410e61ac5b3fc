#include <memory>

#include "app/command/commands.h"
#include "app/command/imports.h"
#include "app/command/terminal.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/diff_tables.h"
#include "core/export/job_files.h"
#include "core/log/capture_file.h"
#include "core/report/diff_report.h"
#include "core/report/run_names.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

void compare_values(const DiffCommand& command, const std::string& left, const std::string& right,
                    DiffReport& report) {
    ProgressLine progress;
    progress(starting_engine(command.host));
    try {
        if (!command.host) {
            require_tensors_here(*report.diff.left.capture, left);
            require_tensors_here(*report.diff.right.capture, right);
        }
        EngineClient engine({.python = command.python, .host = command.host});
        const auto answer = engine.call(CompareRequest{left, right, command.imports, command.runs_kernels,
                                                       report.left_replay, report.right_replay},
                                        std::ref(progress), interrupted);
        engine.finish();
        report.values = answer.is_done() ? answer.result : throw InputError("{}", answer.error);
    } catch (const InputError& error) {
        // With no other difference to report, "no difference" would claim what was not checked.
        if (report.diff.equal() && !interrupted()) {
            throw InputError("cannot compare the values: {}; --no-values compares the ops alone",
                             error.what());
        }
        report.values_skipped = error.what();
    }
}

int diff_traces(const DiffCommand& command, const std::string& left, const std::string& right) {
    constexpr std::size_t listed_kernels = 25;
    const Arrangement both({import_for_counting(left), import_for_counting(right)}, {}, Medium::data);
    KernelDiff diff(both, {}, {0, 1}, command.by_steps);
    if (command.rtol || command.atol) {
        diff.least_share = command.rtol.value_or(0);
        diff.least_ns = 1000 * command.atol.value_or(0);
    }
    print_result(
        command.json
            ? json_text(kernel_diff_json(diff, command.left, command.right), 2) + "\n"
            : table_text(kernel_diff_table(diff, command.left, command.right).shortened(listed_kernels)) +
                  "\n" + kernel_diff_verdict(diff) + "\n");
    return diff.different() ? exit_status::different : exit_status::success;
}

}  // namespace

int run(const DiffCommand& command) {
    const auto [left_file, left_run] = split_run(resolve_rank(command.left));
    const auto [right_file, right_run] = split_run(resolve_rank(command.right));
    const FileKind kind = kind_of_file(left_file);
    require_comparable(left_file, kind, right_file, kind_of_file(right_file));
    if (kind == FileKind::trace) {
        if (!(left_run + right_run).empty()) {
            throw InputError("a trace has no runs such as {}", left_run.empty() ? right_run : left_run);
        }
        return diff_traces(command, left_file, right_file);
    }
    defer_interrupts();
    const auto left = std::make_shared<const Capture>(CaptureReader(left_file).read());
    std::error_code ignored;
    const auto right = std::filesystem::equivalent(left_file, right_file, ignored)
                           ? left
                           : std::make_shared<const Capture>(CaptureReader(right_file).read());

    DiffReport report{command.left, command.right,
                      diff_runs({left.get(), find_run(*left, left_file, left_run)},
                                {right.get(), find_run(*right, right_file, right_run)})};
    report.tolerance = {command.rtol.value_or(Tolerance().rtol), command.atol.value_or(Tolerance().atol)};
    report.tolerance_binds = command.rtol || command.atol;
    report.left_replay = find_kept_replay(*left, left_file, left_run);
    report.right_replay = find_kept_replay(*right, right_file, right_run);
    report.values_skipped =
        command.values ? why_values_cannot_be_compared(report.diff, report.left_replay != report.right_replay)
                       : "--no-values was given";
    if (report.values_skipped.empty()) {
        compare_values(command, left_file, right_file, report);
    }
    if (interrupted()) {
        return exit_status::interrupted;
    }
    print_result(command.json ? json_text(report.json(), 2) + "\n" : report.text());
    return report.different() ? exit_status::different : exit_status::success;
}

}  // namespace graphstep
