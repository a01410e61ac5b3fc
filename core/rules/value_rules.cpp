#include "core/rules/value_rules.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>

#include "core/analysis/dependencies.h"
#include "core/analysis/tolerance.h"
#include "core/base/text.h"
#include "core/rules/registry.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

std::string source_text(const RuleContext& context, int run, const NonFiniteSource& source) {
    const Op& op = context.run(run).ops[source.op];
    std::vector<std::string> made;
    if (source.nans > 0) {
        made.push_back(count_text(source.nans, "NaN"));
    }
    if (source.infinities > 0 && !source.from_constant_infinity) {
        made.push_back(count_text(source.infinities, "infinity", "infinities"));
    }
    return fmt::format("{}{} makes {} {} in {}. {}", op_name(context.symbols, op),
                       op.backward ? ", in the backward pass of this line," : "", series_text(made),
                       source.from_constant_infinity ? "out of an infinite constant" : "from finite operands",
                       run_name(context.capture, run),
                       source.reaches_output ? "An output ends up with NaN or infinity."
                                             : "No output shows it, so it is absorbed later.");
}

void fold_mismatch(RuleContext& context) {
    const auto explains = [](const Finding& finding) {
        return is_error(finding) && finding.evidence == Evidence::observed;
    };
    auto cause = std::ranges::find_if(context.findings, explains);
    cause = cause != context.findings.end() ? cause : std::ranges::find_if(context.findings, is_error);
    for (const auto& [run, values, unchanged] : context.capture.replay_checks) {
        const std::string where =
            fmt::format("on the inputs of {}, the replay", run_name(context.capture, run));
        if (!values.interruption.empty()) {
            cause->consequences.push_back({fmt::format("{} stops: {}", where, values.interruption)});
            return;
        }
        if (!values.outputs.empty()) {
            const OutputError& output = values.outputs.front();
            cause->consequences.push_back(
                {std::isfinite(output.deviation.largest)
                     ? fmt::format("{} silently gives a wrong {}, off by up to {:.2g}", where, output.name,
                                   output.deviation.largest)
                     : fmt::format("{} silently gives a wrong {}", where, output.name)});
            return;
        }
    }
}

void note_device_randomness(RuleContext& context) {
    const Run& run = context.run(context.captured);
    const auto is_random = [&](const Op& op) {
        return op.generator != no_id && !op.writes.empty() && !run.storages[op.writes.front()].on_host;
    };
    if (const auto first = std::ranges::find_if(run.ops, is_random); first != run.ops.end()) {
        context.report(context.location(context.captured, static_cast<OpId>(first - run.ops.begin())),
                       "device-rng", Severity::note, Evidence::observed,
                       fmt::format("{} on the device, from {} on. A graph draws new numbers at each replay; "
                                   "graphstep replays from the saved generator state.",
                                   count_text(std::ranges::count_if(run.ops, is_random),
                                              "op draws random numbers", "ops draw random numbers"),
                                   op_name(context.symbols, *first)),
                       "Nothing, for the default generator. Register any other with "
                       "CUDAGraph.register_generator_state.");
    }
}

void note_ignored_inputs(RuleContext& context) {
    const Run& run = context.run(context.captured);
    const std::vector<bool> derived = derived_from_inputs(run);
    const auto& checks = context.capture.replay_checks;
    std::vector<std::string> constant;
    OpId writer = no_id;
    for (const Port& port : run.outputs) {
        const auto unchanged = [&](const ReplayCheck& check) {
            return std::ranges::count(check.unchanged_outputs, port.name) > 0;
        };
        const bool never_changed =
            checks.size() > 1 && std::all_of(checks.begin() + 1, checks.end(), unchanged);
        if (port.name.starts_with("output.") && !run.inputs.empty() &&
            run.tensors[port.tensor].element_count() > 0 &&
            (never_changed || !derived[run.tensors[port.tensor].storage])) {
            constant.push_back(port.name);
            writer = writer != no_id ? writer : run.storage_of(port.tensor).first_op;
        }
    }
    if (!constant.empty()) {
        context.report(
            writer == no_id ? EventLocation() : context.location(context.captured, writer), "not-checked",
            Severity::note, Evidence::observed,
            fmt::format("{} did not depend on the inputs' values, so agreement there proves little. The ops' "
                        "own results were compared too.",
                        series_text(constant)),
            fmt::format("If that is unexpected, check with trained weights, or give {} that differ more.",
                        inputs_option(context.capture.options.made_by)));
    }
}

}  // namespace

void report_non_finite(RuleContext& context) {
    std::vector<int> runs = context.compared_runs;
    for (int run = 0; run < context.captured; ++run) {
        runs.push_back(run);
    }
    std::set<Frame> reported;
    for (const int run : runs) {
        for (const NonFiniteSource& source : context.run(run).non_finite) {
            if (const EventLocation location = context.location(run, source.op);
                reported.insert(context.place(location)).second) {
                context.report(
                    location, "non-finite", Severity::warning, Evidence::observed,
                    source_text(context, run, source),
                    source.from_constant_infinity
                        ? "Make sure that no row is masked entirely, or mask with a large finite number."
                        : "Keep the operand inside the op's domain, for example with clamp or a small "
                          "epsilon.");
            }
        }
    }
}

void report_mismatch(RuleContext& context) {
    if (std::ranges::any_of(context.findings, is_error)) {
        fold_mismatch(context);
        return;
    }
    // The first check has only outputs to go by, so it counts only if no retrace can say more.
    std::optional<ValueVerdict> worst;
    const ReplayCheck* worst_check = nullptr;
    const auto& checks = context.capture.replay_checks;
    for (std::size_t index = 1; index <= checks.size(); ++index) {
        const ReplayCheck& check = checks[index % checks.size()];
        if (!check.values.exact() && (index < checks.size() || !worst)) {
            ValueVerdict verdict =
                classify_difference(check.values, context.symbols, context.run(context.captured));
            if (!worst || verdict.kind > worst->kind) {
                worst = std::move(verdict);
                worst_check = &check;
            }
        }
    }
    if (!worst) {
        return;
    }
    const bool real = worst->kind == ValueVerdict::Kind::real;
    Finding& finding = context.report(
        worst->op == no_id ? EventLocation() : context.location(context.captured, worst->op),
        "numeric-mismatch", real ? Severity::error : Severity::note, Evidence::observed,
        fmt::format("On the inputs of {}, the replay differs from the model{}. {}",
                    run_name(context.capture, worst_check->run), real ? "" : " by rounding only",
                    worst->reason),
        real
            ? "Look for what the op does behind PyTorch's back: state of its own, memory written through "
              "NumPy or a pointer, or unfilled memory."
            : "Nothing, unless you need equal bits; torch.use_deterministic_algorithms(True) may give them.");
    if (!worst_check->values.outputs.empty()) {
        const OutputError& output = worst_check->values.outputs.front();
        finding.consequences.push_back({output.name + ": " + tolerance_text(output, {})});
    }
}

void report_bad_accesses(RuleContext& context) {
    std::set<std::vector<Frame>> reported;
    for (int run = 0; run < std::ssize(context.capture.runs); ++run) {
        for (const HostEvent& event : context.run(run).events) {
            if (event.kind == HostEventKind::out_of_bounds &&
                reported.insert(context.capture.symbols.frames_of(event.stack)).second) {
                context.report(context.location(run, event), "out-of-bounds", Severity::error,
                               Evidence::observed, event.detail, std::string(out_of_bounds_fix));
            }
        }
    }
}

void report_notes(RuleContext& context) {
    note_device_randomness(context);
    const CheckOptions& options = context.capture.options;
    if (is_programs_graph(options.made_by)) {
        return;
    }
    note_ignored_inputs(context);
    if (options.retraces == 0) {
        context.report(
            {}, "not-checked", Severity::note, Evidence::observed,
            "There were no retraces, so nothing that changes between calls or with the inputs could be seen.",
            is_programs_calls(options.made_by)
                ? "Let the program call it more often, or give fewer --warm-ups."
            : options.made_by == RecordingSource::check ? "Check again with --retraces."
                                                        : "");
    }
}

}  // namespace graphstep
