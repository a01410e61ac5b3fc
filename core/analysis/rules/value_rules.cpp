#include "core/analysis/rules/value_rules.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>

#include "core/analysis/rules/stale_state.h"
#include "core/analysis/tolerance.h"
#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

std::string birth_text(const Inquiry& inquiry, int run, const NonFiniteBirth& birth) {
    const Op& op = inquiry.run(run).ops[birth.op];
    std::vector<std::string> made;
    if (birth.nans > 0) {
        made.push_back(count_text(birth.nans, "NaN"));
    }
    if (birth.infinities > 0 && !birth.from_constant_infinity) {
        made.push_back(count_text(birth.infinities, "infinity", "infinities"));
    }
    return fmt::format("{}{} makes {} {} in {}. {}", op_name(inquiry.symbols, op),
                       op.backward ? ", in the backward pass of this line," : "", series_text(made),
                       birth.from_constant_infinity ? "out of an infinite constant" : "from finite operands",
                       run_name(inquiry.capture, run),
                       birth.reaches_output ? "An output ends up with NaN or infinity."
                                            : "No output shows it, so it is absorbed later.");
}

void fold_mismatch(Inquiry& inquiry) {
    const auto explains = [](const Finding& finding) {
        return is_error(finding) && finding.evidence == Evidence::observed;
    };
    auto cause = std::ranges::find_if(inquiry.findings, explains);
    cause = cause != inquiry.findings.end() ? cause : std::ranges::find_if(inquiry.findings, is_error);
    for (const auto& [run, values, unchanged] : inquiry.capture.replay_checks) {
        const std::string where =
            fmt::format("on the inputs of {}, the replay", run_name(inquiry.capture, run));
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

void note_device_randomness(Inquiry& inquiry) {
    const Run& run = inquiry.run(inquiry.captured);
    const auto is_random = [&](const Op& op) {
        return op.generator != no_id && !op.writes.empty() && !run.storages[op.writes.front()].on_host;
    };
    if (const auto first = std::ranges::find_if(run.ops, is_random); first != run.ops.end()) {
        inquiry.report(inquiry.spot(inquiry.captured, static_cast<OpId>(first - run.ops.begin())),
                       "device-rng", Severity::note, Evidence::observed,
                       fmt::format("{} on the device, from {} on. A graph draws new numbers at each replay; "
                                   "graphstep replays from the saved generator state.",
                                   count_text(std::ranges::count_if(run.ops, is_random),
                                              "op draws random numbers", "ops draw random numbers"),
                                   op_name(inquiry.symbols, *first)),
                       "Nothing, for the default generator. Register any other with "
                       "CUDAGraph.register_generator_state.");
    }
}

void note_ignored_inputs(Inquiry& inquiry) {
    const Run& run = inquiry.run(inquiry.captured);
    const std::vector<bool> derived = derived_from_inputs(run);
    const auto& checks = inquiry.capture.replay_checks;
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
        inquiry.report(
            writer == no_id ? Spot() : inquiry.spot(inquiry.captured, writer), "not-checked", Severity::note,
            Evidence::observed,
            fmt::format("{} did not depend on the inputs' values, so agreement there proves little. The ops' "
                        "own results were compared too.",
                        series_text(constant)),
            "If that is unexpected, check with trained weights, or give --inputs that differ more.");
    }
}

}  // namespace

void report_non_finite(Inquiry& inquiry) {
    std::vector<int> runs = inquiry.judged_runs;
    for (int run = 0; run < inquiry.captured; ++run) {
        runs.push_back(run);
    }
    std::set<Frame> reported;
    for (const int run : runs) {
        for (const NonFiniteBirth& birth : inquiry.run(run).non_finite) {
            if (const Spot spot = inquiry.spot(run, birth.op); reported.insert(inquiry.place(spot)).second) {
                inquiry.report(
                    spot, "non-finite", Severity::warning, Evidence::observed,
                    birth_text(inquiry, run, birth),
                    birth.from_constant_infinity
                        ? "Make sure that no row is masked entirely, or mask with a large finite number."
                        : "Keep the operand inside the op's domain, for example with clamp or a small "
                          "epsilon.");
            }
        }
    }
}

void report_mismatch(Inquiry& inquiry) {
    if (std::ranges::any_of(inquiry.findings, is_error)) {
        fold_mismatch(inquiry);
        return;
    }
    // The first check has only outputs to go by, so it counts only if no retrace can say more.
    std::optional<ValueVerdict> worst;
    const ReplayCheck* worst_check = nullptr;
    const auto& checks = inquiry.capture.replay_checks;
    for (std::size_t index = 1; index <= checks.size(); ++index) {
        const ReplayCheck& check = checks[index % checks.size()];
        if (!check.values.exact() && (index < checks.size() || !worst)) {
            ValueVerdict verdict = judge_values(check.values, inquiry.symbols, inquiry.run(inquiry.captured));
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
    Finding& finding = inquiry.report(
        worst->op == no_id ? Spot() : inquiry.spot(inquiry.captured, worst->op), "numeric-mismatch",
        real ? Severity::error : Severity::note, Evidence::observed,
        fmt::format("On the inputs of {}, the replay differs from the model{}. {}",
                    run_name(inquiry.capture, worst_check->run), real ? "" : " by rounding only",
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

void report_notes(Inquiry& inquiry) {
    note_device_randomness(inquiry);
    const CheckOptions& options = inquiry.capture.options;
    if (options.maker == Maker::graph) {
        return;
    }
    note_ignored_inputs(inquiry);
    if (options.retraces == 0) {
        inquiry.report(
            {}, "not-checked", Severity::note, Evidence::observed,
            "There were no retraces, so nothing that changes between calls or with the inputs could be seen.",
            options.maker == Maker::module
                ? "Let the program call the module more often, or give fewer --warm-ups."
                : "Check again with --retraces.");
    }
}

}  // namespace graphstep
