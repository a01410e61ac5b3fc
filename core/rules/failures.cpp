#include "core/rules/failures.h"

#include <spdlog/fmt/fmt.h>

#include <tuple>

#include "core/base/text.h"
#include "core/gpu/errors.h"
#include "core/gpu/virtual_limits.h"
#include "core/rules/rule_context.h"
#include "core/trace/describe.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

void word_exception(const Capture& capture, const Failure& failure, const std::string& when,
                    Finding& finding) {
    finding.rule = "exception";
    const std::string text =
        failure.type + (failure.message.empty() ? "" : ": ") + std::string(trimmed(failure.message));
    if (is_programs_graph(capture.options.made_by) && is_stale_autograd_stream(text, failure.stack)) {
        finding.rule = stale_autograd_advice.rule;
        finding.message = fmt::format("{} The capture fails with: {}", stale_autograd_advice.cause,
                                      split(text, "\n").front());
        finding.fix = stale_autograd_advice.fix;
        return;
    }
    const std::optional<ErrorAdvice> by_text =
        is_programs_graph(capture.options.made_by) ? refusal_advice(text, failure.stack) : std::nullopt;
    if (by_text || failure.cuda_error != 0) {
        const ErrorAdvice advice = by_text.value_or(capture_advice(failure.cuda_error));
        std::tie(finding.rule, finding.fix) = std::tie(advice.rule, advice.fix);
        finding.message =
            fmt::format("{} The capture fails with: {}", advice.cause, split(failure.message, "\n").front());
        return;
    }
    if (is_programs_graph(capture.options.made_by)) {
        finding.message = fmt::format("During the capture, the program raised {}", text);
        finding.fix = "Do what the error asks, or keep this call out of the captured code.";
        return;
    }
    if (capture.options.made_by == RecordingSource::step) {
        finding.message = fmt::format("Rank {} raised {}", capture.environment.job.rank, text);
        finding.fix =
            "Fix what went wrong first in any rank. The ops up to here can be stepped through in the "
            "window.";
        return;
    }
    if (failure.only_under_capture) {
        finding.message =
            fmt::format("Only when it is told that a capture is under way, the model raises {}", text);
        finding.fix =
            "The code refuses to be captured. Do what the error asks, or keep this call out of the captured "
            "code.";
        return;
    }
    finding.message = fmt::format("{}, the model raised {}", when, text);
    finding.fix =
        "Fix the model: it fails without any capture. The ops up to here can be stepped through in the "
        "window.";
    if (failure.run == no_id) {
        finding.fix = "Fix the function that builds the model.";
    } else if (capture.on_gpu() && capture.options.inputs.empty() &&
               !is_programs_calls(capture.options.made_by) &&
               capture.runs[failure.run].kind != RunKind::capture) {
        finding.fix += fmt::format(
            " This call had inputs drawn from the example; if the model needs a structure that shuffling "
            "breaks, give {}.",
            inputs_option(capture.options.made_by));
    }
}

Finding finding_for(const Capture& capture, const Failure& failure) {
    Finding finding{.stack = failure.stack, .run = failure.run};
    if (failure.run != no_id && !capture.runs[failure.run].ops.empty()) {
        const Run& run = capture.runs[failure.run];
        finding.op = static_cast<OpId>(run.ops.size()) - 1;
        finding.module = module_path(capture.symbols, run, run.ops.back().call);
        if (finding.stack.empty()) {
            finding.stack = capture.symbols.frames_of(run.ops.back().stack);
        }
    }
    const std::string when = failure.run != no_id   ? "In " + run_name(capture, failure.run)
                             : capture.runs.empty() ? "Before its first call"
                                                    : "Between calls";
    switch (failure.kind) {
        case Failure::Kind::exception:
            word_exception(capture, failure, when, finding);
            break;
        case Failure::Kind::crash:
            finding.rule = "crash";
            finding.message = fmt::format("{}, the process crashed: {}.", when, failure.message);
            finding.fix =
                "Look at the native code that this line calls, and at the tensors that it was given.";
            break;
        case Failure::Kind::killed:
            finding.rule = "crash";
            finding.message = fmt::format("The process ended without warning: {}.", failure.message);
            finding.fix =
                "Look for a call to os._exit or a kill signal; signal 9 usually means that memory ran out.";
            break;
        case Failure::Kind::timeout:
            finding.rule = "timeout";
            if (capture.options.made_by == RecordingSource::step) {
                finding.message = fmt::format("Rank {} was still waiting here for its peers.",
                                              capture.environment.job.rank);
                finding.fix = "The report of the run says what they were doing.";
                break;
            }
            if (failure.is_short_of_memory) {
                finding.message =
                    fmt::format("{}, the model was stopped here, as memory was running out.", when);
                finding.fix = "Look for a loop that never ends, or give it a smaller input.";
                break;
            }
            finding.message =
                fmt::format("{}, the model was still running after {:g} s.", when, capture.options.timeout_s);
            finding.fix =
                "Look for a loop that never ends or a wait that is never answered, or allow more time with "
                "--timeout.";
            break;
    }
    return finding;
}

Finding fault_finding(const Capture& capture) {
    const GpuFault& fault = capture.gpu.fault;
    const ErrorAdvice advice = fault_advice(fault.code);
    return {
        .rule = std::string(advice.rule),
        .message = fmt::format("The {} faults in {}{}: {} (CUDA error {}). {}", device_text(capture),
                               execution_text(fault.execution),
                               fault.run == no_id ? "" : ", on the inputs of " + run_name(capture, fault.run),
                               fault.message, fault.code, advice.cause),
        .fix = std::string(advice.fix) +
               (fault.run > capture.main_run
                    ? fmt::format(" To get there, choose the inputs of {}.", run_name(capture, fault.run))
                    : "")};
}

}  // namespace

std::optional<Finding> failure_finding(const Capture& capture) {
    if (!capture.failure && capture.gpu.fault.code == 0) {
        return std::nullopt;
    }
    Finding finding = capture.failure ? finding_for(capture, *capture.failure) : Finding();
    if (capture.gpu.fault.code != 0) {
        // The exception only reports this fault, but it has the line.
        const Finding fault = fault_finding(capture);
        std::tie(finding.rule, finding.message, finding.fix) = std::tie(fault.rule, fault.message, fault.fix);
    } else if (const std::optional<std::string> limit =
                   virtual_gpu_limit(capture, capture.failure->message)) {
        std::tie(finding.rule, finding.severity, finding.message, finding.fix) =
            std::tuple("not-checked", Severity::warning, *limit, limit_fix);
    }
    return finding;
}

void locate_fault_finding(Capture& capture, OpId op, const std::string& search_result) {
    Finding& finding = capture.findings.front();
    finding.message += " " + search_result;
    if (op != no_id) {
        const Run& run = capture.main();
        finding.stack = capture.symbols.frames_of(source_stack(run, run.ops.at(op)));
        finding.module = module_path(capture.symbols, run, run.ops[op].call);
        finding.run = capture.main_run;
        finding.op = op;
    }
}

std::optional<std::string> virtual_gpu_limit(const Capture& capture, std::string_view error) {
    return capture.options.emulated ? limit_behind(error) : std::nullopt;
}

bool has_failed(const Capture& capture) {
    return capture.failure && !capture.failure->only_under_capture &&
           !virtual_gpu_limit(capture, capture.failure->message);
}

}  // namespace graphstep
