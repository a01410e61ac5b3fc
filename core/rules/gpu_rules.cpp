#include "core/rules/gpu_rules.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/gpu/errors.h"
#include "core/gpu/virtual_limits.h"
#include "core/rules/failures.h"
#include "core/trace/describe.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

using Agreement = ValueVerdict::Kind;

/// By output, the furthest that an op-by-op replay was from the model, if that was only rounding.
std::map<std::string_view, double> replay_noise(const Capture& capture) {
    std::map<std::string_view, double> noise;
    if (replays_differ_by_rounding_at_most(capture)) {
        for (const ReplayCheck& check : capture.replay_checks) {
            for (const OutputError& output : check.values.outputs) {
                noise[output.name] = std::max(noise[output.name], output.deviation.largest);
            }
        }
    }
    return noise;
}

bool mentions_line(const Finding& finding, const Frame* line) {
    const Frame* own = user_frame(finding.stack);
    const auto same = [&](const auto& place) { return place.file == line->file && place.line == line->line; };
    return line != nullptr &&
           ((own != nullptr && same(*own)) || std::ranges::any_of(finding.consequences, same));
}

class CaptureReporter {
public:
    explicit CaptureReporter(RuleContext& context)
        : context_(context), capture_(context.capture), gpu_(capture_.gpu) {}

    void report(const GraphTrial& own) {
        report_uncaptured_ops();
        note_moved_accumulators();
        if (!own.captured()) {
            report_failure(own);
            return;
        }
        report_races();
        const GraphAgreement agreement = graph_agreement(capture_, own);
        const bool proven = agreement.kind != Agreement::real && own.replays.size() > 1;
        report_unrecorded(proven);
        if (proven && !capture_.options.emulated) {
            overrule_predictions();
        } else if (agreement.kind == Agreement::real) {
            report_wrong_numbers(agreement);
        }
        if (gpu_.unrecorded.empty() && std::ranges::none_of(context_.findings, is_error)) {
            report_own_graphs();
        }
    }

private:
    const char* capture_name() const {
        return capture_.options.emulated ? "capture on the virtual GPU" : "real capture";
    }

    Finding& add(const CapturePlace& place, std::string_view rule, Severity severity, std::string message,
                 std::string_view fix) {
        Finding& finding = context_.report(
            place.op == no_id ? EventLocation() : context_.location(context_.captured, place.op), rule,
            severity, Evidence::observed, std::move(message), std::string(fix));
        if (!place.stack.empty()) {
            finding.stack = place.stack;
            finding.module = place.module;
        }
        return finding;
    }

    void report_failure(const GraphTrial& own) {
        if (const std::optional<std::string> limit = virtual_gpu_limit(capture_, own.error)) {
            add(own.error_place, "not-checked", Severity::warning, *limit, std::string(limit_fix));
            return;
        }
        const std::string error =
            own.error + (own.error_code == 0 ? "" : fmt::format(" (CUDA error {})", own.error_code));
        const ErrorAdvice advice = is_stale_autograd_stream(own.error, own.error_place.stack)
                                       ? stale_autograd_advice
                                       : capture_advice(own.error_code);
        const bool ran_uncaptured = std::ranges::count(gpu_.uncaptured_ops, own.error_place) > 0;
        const auto predicted = std::ranges::find_if(context_.findings, [&](const Finding& finding) {
            return ran_uncaptured ? finding.rule == "other-stream"
                                  : is_error(finding) && finding.rule != "other-stream" &&
                                        mentions_line(finding, user_frame(own.error_place.stack));
        });
        if (predicted != context_.findings.end() && advice.rule == "capture-error") {
            // The virtual GPU waits where the op table says, which is no further evidence.
            predicted->evidence = capture_.options.emulated ? predicted->evidence : Evidence::observed;
            predicted->consequences.push_back({fmt::format("a {} stops here: {}", capture_name(), error)});
            return;
        }
        add(own.error_place, advice.rule, Severity::error,
            fmt::format("{} A {} fails{} with: {}", advice.cause, capture_name(),
                        own.error_place.call.empty() || own.error_code == cuda_error::capture_unjoined
                            ? ""
                            : " in " + own.error_place.call,
                        error),
            advice.fix);
    }

    /// `prepare` replays ops, which know nothing of autograd.
    void note_moved_accumulators() {
        const Run& run = context_.run(context_.captured);
        const auto backward = std::ranges::find_if(run.ops, &Op::backward);
        if (gpu_.moved_accumulators.empty() || backward == run.ops.end() ||
            capture_.options.made_by == RecordingSource::prepare) {
            return;
        }
        add({.op = static_cast<OpId>(backward - run.ops.begin())}, "other-stream", Severity::note,
            fmt::format(
                "Something from before the check, such as a loss or DistributedDataParallel, keeps the "
                "AccumulateGrad nodes of {} on another stream. graphstep moved them to its own stream, "
                "which your capture will not do.",
                series_text(gpu_.moved_accumulators)),
            stale_autograd_advice.fix);
    }

    void report_uncaptured_ops() {
        Finding* finding = nullptr;
        for (const CapturePlace& uncaptured : gpu_.uncaptured_ops) {
            if (finding == nullptr) {
                finding =
                    &add(uncaptured, "other-stream", Severity::error,
                         fmt::format("{} is launched on a stream that is no part of the capture. Unless that "
                                     "fails, it runs once, while capturing, and no replay repeats it.",
                                     uncaptured.call),
                         "Stay on the current stream, or fork the other one first with "
                         "side.wait_stream(torch.cuda.current_stream()) and join it afterwards.");
            } else if (uncaptured.op != no_id) {
                context_.fold(*finding, context_.location(context_.captured, uncaptured.op),
                              "also here (" + uncaptured.call + ")");
            }
        }
    }

    void report_races() {
        std::set<std::pair<std::string, int>> reported_lines;
        for (const auto& [earlier, later, kind] : gpu_.races) {
            const Frame* const own = user_frame(later.stack);
            if (own != nullptr && !reported_lines.emplace(own->file, own->line).second) {
                continue;
            }
            // A prepared model is a graph of the recorded ops, which has the missing wait.
            const bool may_be_harmless =
                kind.is_selected || capture_.options.made_by == RecordingSource::prepare;
            const char* const earlier_use = kind.earlier_writes ? "writes" : "reads";
            Finding& finding =
                kind.is_reuse
                    ? add(later, "reused-block", may_be_harmless ? Severity::warning : Severity::error,
                          fmt::format("{} writes memory that the allocator took from a freed tensor, which "
                                      "{} still {} on another stream.",
                                      later.call, earlier.call, earlier_use),
                          "Before that tensor is freed, call its record_stream with the other stream. Or "
                          "keep it until the stream that made it has waited for that one.")
                    : add(later, "stream-race", may_be_harmless ? Severity::warning : Severity::error,
                          fmt::format(
                              "{} {} a tensor that {} {} on another stream, but neither stream waits for the "
                              "other.{}",
                              later.call, kind.later_writes ? "writes" : "reads", earlier.call, earlier_use,
                              kind.is_selected ? " They race unless their indexes select different elements."
                                               : ""),
                          "Before this line, make its stream wait for the other: current.wait_stream(other). "
                          "If the two are meant to overlap, write to another tensor.");
            if (const Frame* const other = user_frame(earlier.stack)) {
                finding.consequences.push_back(
                    {fmt::format("{} {} it here", earlier.call, earlier_use), other->file, other->line});
            }
        }
    }

    void report_unrecorded(bool graph_is_right) {
        if (gpu_.unrecorded.empty()) {
            return;
        }
        std::vector<std::string> names;
        std::int64_t nodes = 0;
        for (const UnrecordedWork& work : gpu_.unrecorded) {
            nodes += std::ssize(work.nodes);
            for (const CudaNode& node : work.nodes) {
                if (std::ranges::count(names, node_title(node)) == 0) {
                    names.push_back(node_title(node));
                }
            }
        }
        const CapturePlace& first = gpu_.unrecorded.front().after;
        // A prepared model is a graph of the recorded ops, so it would lack this work.
        const bool is_left_out = capture_.options.made_by == RecordingSource::prepare;
        Finding& finding =
            add(first, "unrecorded-work", is_left_out ? Severity::error : Severity::warning,
                fmt::format("{} launched outside PyTorch's dispatcher, the first {}: {}. A CUDA graph holds "
                            "such work, but graphstep's op-level replay misses it, so {}.",
                            count_text(nodes, "node is", "nodes are"),
                            first.call.empty() ? "before any op" : "after this line's " + first.call,
                            series_text(names),
                            is_left_out ? "a prepared model would leave it out"
                                        : "the values that it shows afterwards can be wrong"),
                "Wrap the launch in torch.library.custom_op, so that it is recorded.");
        for (const UnrecordedWork& work : gpu_.unrecorded) {
            if (work.after.op != no_id) {
                context_.fold(finding, context_.location(context_.captured, work.after.op),
                              "also after this line");
            }
        }
        if (graph_is_right) {
            // To the recorder, memory that such work fills looks like data from the host.
            std::erase_if(context_.findings, [](const Finding& other) {
                return other.rule == "numeric-mismatch" || other.rule == "frozen-value" ||
                       other.rule == "host-tensor";
            });
        }
    }

    void overrule_predictions() {
        for (Finding& finding : context_.findings) {
            if (is_error(finding) && finding.evidence == Evidence::predicted &&
                finding.run == context_.captured) {
                finding.severity = Severity::note;
                finding.consequences = {
                    {"on this GPU a real capture got past this, and its replays equal the model"}};
            }
        }
    }

    std::string wrong_output_text(const GraphAgreement& agreement, Execution execution) const {
        const double distance = agreement.output->deviation.largest;
        return fmt::format("on the inputs of {}, {} gives a wrong {}{}", run_name(capture_, agreement.run),
                           execution_text(execution), agreement.output->name,
                           std::isfinite(distance) ? fmt::format(", off by up to {:.2g}", distance) : "");
    }

    void report_wrong_numbers(const GraphAgreement& agreement) {
        const std::string text = wrong_output_text(agreement, Execution::model_graph);
        if (const auto cause = std::ranges::find_if(context_.findings, is_error);
            cause != context_.findings.end()) {
            cause->evidence = Evidence::observed;
            cause->consequences.push_back({fmt::format("a {} succeeds, but {}", capture_name(), text)});
            return;
        }
        add(place_of_writer(*agreement.output), "graph-mismatch", Severity::error,
            fmt::format("A {} succeeds, but {}.", capture_name(), text),
            "Look for work on the CPU, which a graph does not repeat, and for streams that use a tensor "
            "without waiting for each other.");
    }

    CapturePlace place_of_writer(const OutputError& output) const {
        const Run& run = context_.run(context_.captured);
        const auto port = std::ranges::find(run.outputs, output.name, &Port::name);
        return {.op = port == run.outputs.end() ? no_id : run.storage_of(port->tensor).first_op};
    }

    /// These say nothing of the model, but they are what the debugger steps through and times.
    void report_own_graphs() {
        for (const GraphTrial& trial : gpu_.trials) {
            const GraphAgreement agreement = graph_agreement(capture_, trial);
            if (trial.execution == Execution::model_graph ||
                (trial.captured() && agreement.kind != Agreement::real)) {
                continue;
            }
            add(trial.captured() ? place_of_writer(*agreement.output) : trial.error_place, "graph-mismatch",
                Severity::warning,
                "The model's own graph is right, but " +
                    (trial.captured() ? wrong_output_text(agreement, trial.execution)
                                      : fmt::format("{} cannot be captured: {}",
                                                    execution_text(trial.execution), trial.error)) +
                    ".",
                trial.execution == Execution::many_streams
                    ? "Look for a custom op that writes memory without declaring it, and keep to one stream "
                      "until then."
                    : "Step op by op instead of kernel by kernel.");
        }
    }

    RuleContext& context_;
    const Capture& capture_;
    const GpuReport& gpu_;
};

}  // namespace

bool replays_differ_by_rounding_at_most(const Capture& capture) {
    return std::ranges::none_of(capture.replay_checks, [&](const ReplayCheck& check) {
        return classify_difference(check.values, capture.symbols, capture.runs[capture.captured_run()])
                   .kind == Agreement::real;
    });
}

GraphAgreement graph_agreement(const Capture& capture, const GraphTrial& trial) {
    std::map<std::string_view, double> noise = replay_noise(capture);
    GraphAgreement worst;
    for (int replay = 0; replay < std::ssize(trial.replays) && worst.kind != Agreement::real; ++replay) {
        const int run = capture.captured_run() + replay;
        for (const OutputError& output : trial.replays[replay].outputs) {
            const double distance = output.deviation.relative();
            const Agreement kind =
                distance <= kernel_allowance(output.dtype) ||
                        within_noise(output.deviation.largest, std::max(output.noise, noise[output.name]))
                    ? Agreement::rounding
                    : Agreement::real;
            if (kind > worst.kind || (kind == Agreement::rounding && kind == worst.kind &&
                                      distance > worst.output->deviation.relative())) {
                worst = {kind, &output, run};
            }
        }
    }
    return worst;
}

void report_real_captures(RuleContext& context) {
    if (const GraphTrial* own = context.capture.gpu.trial(Execution::model_graph)) {
        CaptureReporter(context).report(*own);
    }
}

}  // namespace graphstep
