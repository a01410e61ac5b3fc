#include "core/trace/describe.h"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/base/overloaded.h"
#include "core/base/text.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

constexpr std::size_t listed_elements = 6;

constexpr Overloaded number_text{
    [](bool value) -> std::string { return value ? "True" : "False"; },
    [](std::int64_t value) { return std::to_string(value); },
    [](double value) { return fmt::format("{}", value); },
    [](std::complex<double> value) { return fmt::format("{}{:+}j", value.real(), value.imag()); },
};

std::string list_text(const Run& run, const Argument::List& list) {
    std::vector<std::string> parts;
    for (std::size_t index = 0; index < std::min(list.size(), listed_elements); ++index) {
        parts.push_back(argument_text(run, list[index]));
    }
    if (list.size() > listed_elements) {
        parts.push_back(fmt::format("… {} more", list.size() - listed_elements));
    }
    return fmt::format("[{}]", fmt::join(parts, ", "));
}

std::string replay_agreement(const Capture& capture) {
    if (const GraphTrial* own = capture.gpu.trial(Execution::model_graph);
        own != nullptr && own->captured()) {
        return fmt::format(
            "A {} equals the model {} in {}.",
            capture.options.emulated ? "graph of it on the virtual GPU" : "real CUDA graph of it",
            std::ranges::all_of(own->replays, &ValueComparison::exact) ? "bit for bit" : "up to rounding",
            count_text(std::ssize(own->replays), "call"));
    }
    const auto& checks = capture.replay_checks;
    if (checks.empty()) {
        return "Nothing in the captured call stands in the way. No replay was compared with it.";
    }
    return fmt::format("The replay equals the model {} in {}.",
                       std::ranges::all_of(checks, &ValueComparison::exact, &ReplayCheck::values)
                           ? "bit for bit"
                           : "up to rounding",
                       count_text(std::ssize(checks), "call"));
}

}  // namespace

std::string tensor_text(const Tensor& tensor) {
    return fmt::format("{}[{}]", tensor.dtype, tensor.sizes.empty() ? "" : shape_text(tensor.sizes));
}

std::string tensor_label(const Run& run, TensorId tensor) {
    const std::string& name = run.storage_of(tensor).name;
    return name.empty() ? tensor_text(run.tensors[tensor]) : name;
}

std::string argument_text(const Run& run, const Argument& argument) {
    return std::visit(
        Overloaded{
            number_text,
            [](std::monostate) -> std::string { return "None"; },
            [](const InternedString& text) { return fmt::format("'{}'", text); },
            [](const Argument::Integers& values) { return fmt::format("[{}]", fmt::join(values, ", ")); },
            [&](const TensorRef& tensor) -> std::string {
                if (tensor.host_value) {
                    return fmt::format("tensor({:.7g})", *tensor.host_value);
                }
                return tensor.id == no_id ? "None" : tensor_text(run.tensors[tensor.id]);
            },
            [](const WrappedNumber& number) { return std::visit(number_text, number.value); },
            [](const Named& named) { return named.name.get(); },
            [](GeneratorRef) -> std::string { return "<Generator>"; },
            [](const ObjectRef& object) { return fmt::format("<{}>", object.type); },
            [&](const Argument::List& list) { return list_text(run, list); },
        },
        argument.value);
}

std::string call_text(const Symbols& symbols, const Run& run, const Op& op) {
    const Operator& called = symbols.operators[op.operator_id];
    std::vector<std::string> parts;
    for (std::size_t index = 0; index < op.arguments.size(); ++index) {
        if (!op.arguments[index].is_none()) {
            parts.push_back(called.parameters[index] + "=" + argument_text(run, op.arguments[index]));
        }
    }
    return fmt::format("{}({})", called.short_name(), fmt::join(parts, ", "));
}

std::string_view op_name(const Symbols& symbols, const Op& op) {
    return symbols.operators[op.operator_id].short_name();
}

std::string op_text(const Symbols& symbols, const Run& run, OpId op) {
    const std::string module = module_path(symbols, run, run.ops[op].call);
    return fmt::format("op {} ({}{}{})", op, op_name(symbols, run.ops[op]), module.empty() ? "" : " in ",
                       module);
}

std::string module_path(const Symbols& symbols, const Run& run, CallId call) {
    return call == no_id ? "" : symbols.modules[run.calls[call].module].path;
}

StackId source_stack(const Run& run, const Op& op) {
    return op.forward_op == no_id ? op.stack : run.ops[op.forward_op].stack;
}

bool has_custom_ops(const Symbols& symbols) {
    return !std::ranges::all_of(symbols.operators, [](const Operator& called) {
        return called.name.starts_with("aten::") || is_collective(called);
    });
}

std::string run_name(const Capture& capture, int run) {
    switch (capture.runs[run].kind) {
        case RunKind::warm_up:
            return fmt::format("warm-up {}", run + 1);
        case RunKind::retrace:
            return fmt::format("retrace {}", run - capture.captured_run());
        case RunKind::capture:
            break;
    }
    return "capture";
}

std::string kept_numbers_text(const Capture& capture, bool reasons) {
    const std::vector<KeptReplay>& kept = capture.kept_replays;
    std::vector<std::string> items;
    for (std::size_t first = 0, end = 0; first < kept.size(); first = end) {
        end = first + 1;
        while (end < kept.size() && kept[end].number == kept[end - 1].number + 1 &&
               (!reasons || kept[end].reason == kept[first].reason)) {
            ++end;
        }
        items.push_back(fmt::format("{}{}{}", kept[first].number,
                                    end - first > 1 ? fmt::format("-{}", kept[end - 1].number) : "",
                                    reasons ? fmt::format(" ({})", reason_text(kept[first].reason)) : ""));
    }
    return series_text(items);
}

std::string source_line(const Capture& capture, const std::string& file, int line) {
    const auto excerpt = capture.sources.find(file);
    if (excerpt == capture.sources.end()) {
        return "";
    }
    const auto found = excerpt->second.find(line);
    return found == excerpt->second.end() ? "" : found->second;
}

std::string consequence_text(const Consequence& consequence) {
    return (consequence.file.empty() ? ""
                                     : Frame{consequence.file, consequence.line}.short_location() + ": ") +
           consequence.message;
}

std::string part_text(const ReplayablePart& part) {
    return fmt::format("{} ({}): {} of the time, {}", part.module, part.type,
                       part.share < 0.005 ? "under 1%" : fmt::format("{:.0f}%", 100 * part.share),
                       count_text(part.ops, "op"));
}

std::string device_text(const Capture& capture) {
    if (capture.on_gpu()) {
        return capture.options.emulated ? "virtual GPU" : "GPU";
    }
    return capture.options.emulated ? "CPU, with CUDA emulated" : "CPU";
}

std::string machine_text(const Capture& capture) {
    const Environment& environment = capture.environment;
    if (capture.on_gpu() && capture.options.emulated) {
        return fmt::format("{}, emulated on {}", environment.gpu, environment.processor);
    }
    return capture.on_gpu()
               ? fmt::format("{}, CUDA {}", environment.gpu, environment.cuda)
               : fmt::format("{}, {}{}", environment.processor, count_text(environment.threads, "thread"),
                             capture.options.emulated ? ", CUDA emulated" : "");
}

std::string spread_text(const Spread& time) {
    return fmt::format("median of {}, from {} to {}", time.runs, duration_text(time.shortest_ns),
                       duration_text(time.longest_ns));
}

std::string_view verdict_title(Verdict verdict) {
    return std::array{"Replayable", "Not replayable", "Failed", "Not checked"}.at(static_cast<int>(verdict));
}

const Finding* non_finite_replay(const std::vector<Finding>& findings) {
    const auto found = std::ranges::find_if(
        findings, [](const Finding& finding) { return finding.rule == "non-finite" && finding.replay > 0; });
    return found != findings.end() ? &*found : nullptr;
}

std::string acceptance_text(const Finding& finding) {
    return finding.accepted == "comment"    ? "accepted by a comment"
           : finding.accepted == "baseline" ? "accepted by the baseline"
           : finding.accepted == "rule"     ? "accepted since its rule is ignored"
                                            : "expected by its test";
}

std::string target_text(const CheckOptions& options) {
    return options.mode.empty() ? options.target : fmt::format("{} in {} mode", options.target, options.mode);
}

std::string verdict_reason(const Capture& capture) {
    if (capture.options.made_by == RecordingSource::step && capture.verdict != Verdict::failed &&
        capture.verdict != Verdict::not_checked) {
        return std::string(capture.replay_checks.empty() ? "It holds no tensors, so it was not replayed."
                           : capture.verdict == Verdict::replayable
                               ? "Replayed alone, it gives what the rank computed."
                               : "Replayed alone, it does not give what the rank computed.") +
               " Whether a CUDA graph could hold it was not judged; --module does that.";
    }
    const auto errors = std::ranges::count(capture.findings, Severity::error, &Finding::severity);
    switch (capture.verdict) {
        case Verdict::replayable:
            return replay_agreement(capture);
        case Verdict::not_replayable:
            return fmt::format("{} in the way of {}.", count_text(errors, "problem stands", "problems stand"),
                               is_programs_graph(capture.options.made_by) ? "a right replay" : "capture");
        case Verdict::not_checked:
            return "No error was found, but part of the call could not be seen.";
        case Verdict::failed:
            break;
    }
    if (capture.main_run == no_id) {
        return "The model failed before its first call.";
    }
    if (capture.main().finished) {
        return capture.gpu.fault.code != 0 ? "The GPU faulted, so the check did not reach its end."
                                           : "The check did not reach its end.";
    }
    return fmt::format(
        "The model did not get through {}; the {} up to there {} kept.",
        capture.options.made_by == RecordingSource::step ? "the step" : run_name(capture, capture.main_run),
        count_text(std::ssize(capture.main().ops), "op"), capture.main().ops.size() == 1 ? "is" : "are");
}

}  // namespace graphstep
