#include "core/rules/evaluate.h"

#include <algorithm>
#include <utility>

#include "core/rules/failures.h"
#include "core/rules/gaps.h"
#include "core/rules/gpu_rules.h"
#include "core/rules/job_rules.h"
#include "core/rules/python_values.h"
#include "core/rules/registry.h"
#include "core/rules/replayable_parts.h"
#include "core/rules/run_differences.h"
#include "core/rules/stale_state.h"
#include "core/rules/value_rules.h"

namespace graphstep {
namespace {

bool can_check(std::string_view rule, EventGroups missing) {
    return (rule_with_id(rule).needs & missing) == 0;
}

/// A rank's step was never meant for a CUDA graph, so only its values are checked, and nothing is an error.
void run_step_rules(RuleContext& context) {
    if (can_check("numeric-mismatch", report_gaps(context))) {
        report_mismatch(context);
    }
    for (Finding& finding : context.findings) {
        finding.severity = std::max(finding.severity, Severity::warning);
    }
    report_non_finite(context);
}

/// A rule that finds a cause comes before the rules that would report its effects.
std::vector<ReplayablePart> run_graph_rules(RuleContext& context) {
    std::vector<SyncSite> sites = find_sync_sites(context);
    const EventGroups missing = report_gaps(context);
    explain_differences(context, sites,
                        can_check("stale-state", missing) ? report_stale_state(context) : nullptr);
    report_sync_sites(context, sites);
    report_python_values(context);
    report_bad_accesses(context);
    if (can_check("numeric-mismatch", missing)) {
        report_mismatch(context);
    }
    report_real_captures(context);
    report_prepared_call(context);
    report_non_finite(context);
    report_notes(context);
    return std::ranges::any_of(context.findings, is_error) ? find_replayable_parts(context, sites)
                                                           : std::vector<ReplayablePart>();
}

void set_verdict(Capture& capture) {
    std::vector<Finding> findings = capture.findings;
    for (Finding& finding : findings) {
        // In a step it is only a warning, so that the job passes.
        if (finding.rule == "numeric-mismatch" && finding.severity == Severity::warning) {
            finding.severity = Severity::error;
        }
    }
    capture.verdict = verdict_of(findings, has_failed(capture));
}

}  // namespace

Verdict verdict_of(std::span<const Finding> findings, bool has_failed) {
    const auto is_gap = [](const Finding& finding) {
        return finding.rule == "not-checked" && finding.severity == Severity::warning;
    };
    return has_failed                                ? Verdict::failed
           : std::ranges::any_of(findings, is_error) ? Verdict::not_replayable
           : std::ranges::any_of(findings, is_gap)   ? Verdict::not_checked
                                                     : Verdict::replayable;
}

void evaluate(Capture& capture, SourceReader* source) {
    const RecordingSource made_by = capture.options.made_by;
    std::vector<Finding> findings;
    std::vector<ReplayablePart> parts;
    if (const int captured = capture.captured_run(); captured != no_id && capture.runs[captured].finished) {
        RuleContext context(capture, source);
        if (made_by == RecordingSource::step) {
            run_step_rules(context);
        } else {
            parts = run_graph_rules(context);
        }
        findings.assign(context.findings.begin(), context.findings.end());
        std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
            return std::pair(finding.severity, static_cast<unsigned>(finding.op));
        });
    }
    // The exception in a program's capture is mostly how CUDA reports what a rule has found.
    const bool is_explained = is_programs_graph(made_by) && capture_refusal(findings) != nullptr;
    if (std::optional<Finding> failure = failure_finding(capture); failure && !is_explained) {
        findings.insert(std::ranges::lower_bound(findings, failure->severity, {}, &Finding::severity),
                        *failure);
    }
    note_stand_in(capture.environment.job, findings);
    capture.findings = std::move(findings);
    set_verdict(capture);
    if (capture.verdict == Verdict::not_replayable && !capture.failure && !is_programs_graph(made_by)) {
        capture.replayable_parts = std::move(parts);
    }
}

void add_finding(Capture& capture, Finding finding, bool explains_failure) {
    if (explains_failure && capture.failure) {
        const std::string error(split(capture.failure->message, "\n").front());
        // A capture without tensors has no message either.
        std::erase_if(capture.findings, [&](const Finding& other) {
            return error.empty() ? other.stack == capture.failure->stack
                                 : other.message.find(error) != std::string::npos;
        });
    }
    finding.run = finding.op == no_id ? no_id : capture.captured_run();
    capture.findings.insert(
        std::ranges::upper_bound(capture.findings, finding.severity, {}, &Finding::severity),
        std::move(finding));
    set_verdict(capture);
}

const Finding* capture_refusal(std::span<const Finding> findings) {
    // CUDA accepts a capture whose only fault is that it replays wrongly.
    const auto found = std::ranges::find_if(findings, [](const Finding& finding) {
        return is_error(finding) && finding.rule != "numeric-mismatch" && finding.rule != "frozen-value" &&
               finding.rule != "out-of-bounds";
    });
    return found == findings.end() ? nullptr : &*found;
}

}  // namespace graphstep
