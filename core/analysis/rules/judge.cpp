#include "core/analysis/rules/judge.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/analysis/gpu/gpu_rules.h"
#include "core/analysis/job/job_rules.h"
#include "core/analysis/rules/gaps.h"
#include "core/analysis/rules/replayable_parts.h"
#include "core/analysis/rules/stale_state.h"
#include "core/analysis/rules/steering_values.h"
#include "core/analysis/rules/value_rules.h"
#include "core/analysis/rules/variation.h"
#include "core/base/text.h"
#include "core/gpu/errors.h"
#include "core/gpu/virtual_limits.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

void word_exception(const Capture& capture, const Failure& failure, const std::string& when,
                    Finding& finding) {
    finding.rule = "exception";
    const std::string text =
        failure.type + (failure.message.empty() ? "" : ": ") + std::string(trimmed(failure.message));
    if (capture.options.maker == Maker::graph && is_stale_autograd_stream(text, failure.stack)) {
        finding.rule = stale_autograd_advice.rule;
        finding.message = fmt::format("{} The capture fails with: {}", stale_autograd_advice.cause,
                                      split(text, "\n").front());
        finding.fix = stale_autograd_advice.fix;
        return;
    }
    if (capture.options.maker == Maker::graph) {
        finding.message = fmt::format("During the capture, the program raised {}", text);
        finding.fix = "Do what the error asks, or keep this call out of the captured code.";
        return;
    }
    if (capture.options.maker == Maker::step) {
        finding.message = fmt::format("Rank {} raised {}", capture.environment.job.rank, text);
        finding.fix =
            "Mend what went wrong first in any rank. The ops up to here can be stepped through in the "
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
        "Mend the model: it fails without any capture. The ops up to here can be stepped through in the "
        "window.";
    if (failure.run == no_id) {
        finding.fix = "Mend the function that builds the model.";
    } else if (capture.on_gpu() && capture.options.inputs.empty() && capture.options.maker != Maker::module &&
               capture.runs[failure.run].kind != RunKind::capture) {
        finding.fix += fmt::format(
            " This call had inputs drawn from the example; if the model needs a structure that shuffling "
            "breaks, give {}.",
            capture.options.maker == Maker::check ? "--inputs" : "inputs=");
    }
}

Finding failure_finding(const Capture& capture, const Failure& failure) {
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
        case Failure::Kind::timeout:
            finding.rule = "timeout";
            if (capture.options.maker == Maker::step) {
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

/// A step was never meant for a CUDA graph, so only its values are judged. Returns whether it replays
/// rightly.
bool judge_step(Inquiry& inquiry) {
    if (!report_gaps(inquiry)) {
        report_mismatch(inquiry);
    }
    bool replays = true;
    for (Finding& finding : inquiry.findings) {
        replays = replays && finding.severity != Severity::error;
        finding.severity = std::max(finding.severity, Severity::warning);
    }
    report_non_finite(inquiry);
    return replays;
}

std::vector<ReplayablePart> judge_for_a_graph(Inquiry& inquiry) {
    std::vector<HazardSite> sites = find_hazard_sites(inquiry);
    // The results of ops that are missing look like state that changes, and the replay lacks them.
    const bool lacks_ops = report_gaps(inquiry);
    explain_differences(inquiry, sites, lacks_ops ? nullptr : report_stale_state(inquiry));
    report_hazard_sites(inquiry, sites);
    report_steering_values(inquiry);
    if (!lacks_ops) {
        report_mismatch(inquiry);
    }
    report_real_captures(inquiry);
    report_non_finite(inquiry);
    report_notes(inquiry);
    return find_replayable_parts(inquiry, sites);
}

}  // namespace

void judge(Capture& capture, const std::optional<Failure>& failure, SourceReader* source) {
    std::vector<Finding> findings;
    std::vector<ReplayablePart> parts;
    bool replays = true;
    if (const int captured = capture.captured_run(); captured != no_id && capture.runs[captured].finished) {
        Inquiry inquiry(capture, source);
        if (capture.options.maker == Maker::step) {
            replays = judge_step(inquiry);
        } else {
            parts = judge_for_a_graph(inquiry);
        }
        findings.assign(inquiry.findings.begin(), inquiry.findings.end());
        std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
            return std::pair(finding.severity, static_cast<unsigned>(finding.op));
        });
    }
    const std::optional<std::string> limit =
        failure && capture.options.emulated ? limit_behind(failure->message) : std::nullopt;
    if (limit) {
        std::erase_if(findings, [&](const Finding& finding) { return finding.message == *limit; });
        Finding finding = failure_finding(capture, *failure);
        std::tie(finding.rule, finding.severity, finding.message, finding.fix) =
            std::tuple("not-checked", Severity::warning, *limit, limit_fix);
        findings.insert(std::ranges::find_if_not(findings, is_error), std::move(finding));
    } else if (failure) {
        findings.insert(findings.begin(), failure_finding(capture, *failure));
    }
    if (capture.gpu.fault.code != 0) {
        // What the model raised was only this fault, but it has the place.
        const Finding fault = fault_finding(capture);
        Finding& finding = failure ? findings.front() : *findings.emplace(findings.begin());
        std::tie(finding.rule, finding.message, finding.fix) = std::tie(fault.rule, fault.message, fault.fix);
    }
    const bool has_error = !findings.empty() && findings.front().severity == Severity::error;
    capture.verdict = failure && !failure->only_under_capture && !limit ? Verdict::failed
                      : has_error || !replays                           ? Verdict::not_replayable
                      : std::ranges::any_of(findings, is_gap)           ? Verdict::not_checked
                                                                        : Verdict::replayable;
    note_stand_in(capture.environment.job, findings);
    capture.findings = std::move(findings);
    if (capture.verdict == Verdict::not_replayable && !failure && capture.options.maker != Maker::graph) {
        capture.replayable_parts = std::move(parts);
    }
}

}  // namespace graphstep
