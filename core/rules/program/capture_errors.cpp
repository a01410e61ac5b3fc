// Why a capture fails, where CUDA's error comes later than its cause, and what a capture leaves out without
// an error: `unjoined-stream`, `cross-capture-wait`, `other-stream`, `other-thread`, `capture-error`,
// `reseeded-generator` and `compile-in-capture`.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/gpu/errors.h"
#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

bool says(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

class CaptureErrorsRule : public EventRule {
public:
    void see(const Event& event, EventContext& context) override {
        if (const auto* begin = event.as<CaptureBegin>()) {
            open_.erase(begin->graph);
            if (begin->stream != no_id) {
                open_[begin->graph] = {};
            }
        } else if (const auto* end = event.as<CaptureEnd>()) {
            if (const auto capture = open_.extract(end->graph)) {
                conclude(*end, capture.mapped(), context);
            }
        } else {
            if (const auto* destroyed = event.as<GraphDestroy>()) {
                open_.erase(destroyed->graph);
            }
            for (auto& [graph, capture] : open_) {
                note(event, graph, capture, context);
            }
        }
    }

private:
    struct Cause {
        Finding finding;
        StackId stack;
    };
    struct Capture {
        /// The first call that CUDA refuses, or may have.
        std::optional<Cause> refused;
        std::optional<Cause> suspected;
        std::optional<Cause> left_out;
        /// These are faults whether or not the capture fails.
        std::optional<Cause> seeded;
        std::optional<Cause> compiled;
        std::optional<Cause> destroyed_graph;
        std::map<StreamId, StackId> forked_at;
        /// By allocation, the op outside the graph with which another thread made a tensor during the
        /// capture.
        std::map<AllocationId, CapturedOp> made_by_other_threads;
    };

    static void note(const Event& event, GraphId id, Capture& capture, EventContext& context) {
        const GraphState& graph = context.graphs[id];
        const bool is_own_thread = event.thread == graph.thread;
        const auto keep = [&](std::optional<Cause>& first, const auto& make) {
            if (!first) {
                first = Cause{make(), event.stack};
            }
        };
        if (const auto* op = event.as<OpLaunch>()) {
            if (op->stream != no_id && !capture.refused) {
                note_op({*op, event.stack, event.number}, is_own_thread, id, capture, context);
            }
        } else if (const auto* wait = event.as<EventWait>();
                   wait != nullptr && context.order.capture_of(wait->stream) == id) {
            capture.forked_at.try_emplace(wait->stream, event.stack);
            if (context.order.is_recorded_outside(wait->event)) {
                keep(capture.suspected, [] { return advised(cuda_error::capture_isolation); });
            }
        } else if (event.as<Synchronize>() != nullptr) {
            keep(capture.suspected, [&] {
                return is_own_thread ? advised(cuda_error::capture_unsupported)
                                     : other_thread("waits for the device", graph, context);
            });
        } else if (const auto* error = event.as<CudaError>();
                   error != nullptr && !says(error->message, "previous error")) {
            keep(capture.refused, [&] {
                return is_own_thread ? caught_error(error->message)
                                     : other_thread("makes a call that CUDA refuses (" + error->message + ")",
                                                    graph, context);
            });
        } else if (const auto* destroyed = event.as<GraphDestroy>();
                   destroyed != nullptr && is_own_thread && !context.graphs[destroyed->graph].has_failed) {
            keep(capture.destroyed_graph, [&] { return destroyed_in_capture(destroyed->graph, context); });
        } else if (const auto* call = event.as<CaptureCall>(); call != nullptr && call->graph == id) {
            call->kind == CaptureCall::Kind::seed ? keep(capture.seeded, seeded)
                                                  : keep(capture.compiled, compiled);
        }
    }

    /// Another thread's work is its own affair, unless it uses the capture's results or the capture uses its.
    static void note_op(const CapturedOp& op, bool is_own_thread, GraphId id, Capture& capture,
                        EventContext& context) {
        const GraphState& graph = context.graphs[id];
        const auto leave_out = [&](const CapturedOp& missing, bool is_on_other_thread) {
            if (!capture.left_out) {
                capture.left_out = {left_out(missing.launch, is_on_other_thread, graph, context),
                                    missing.stack};
            }
            for (const Access& access : context.accesses_of(missing.launch, missing.stack)) {
                context.explained_memory.insert(access.range.allocation);
            }
        };
        if (op.launch.graph == no_id && is_own_thread) {
            return leave_out(op, false);
        }
        for (const Access& access : context.accesses_of(op.launch, op.stack)) {
            const Allocation* const memory = context.allocation(access.range.allocation);
            if (memory == nullptr || memory->made_time < graph.begin_number) {
                continue;
            }
            const auto made = capture.made_by_other_threads.find(access.range.allocation);
            if (op.launch.graph == id && !access.writes && made != capture.made_by_other_threads.end()) {
                leave_out(made->second, true);
            } else if (op.launch.graph == no_id && memory->made_in == id) {
                leave_out(op, true);
            } else if (op.launch.graph == no_id && access.writes) {
                capture.made_by_other_threads.try_emplace(access.range.allocation, op);
            }
        }
    }

    static Finding advised(int code) {
        const ErrorAdvice advice = capture_advice(code);
        return finding_of(advice.rule,
                          fmt::format("{} Its error was ignored, and the capture fails later.", advice.cause),
                          std::string(advice.fix));
    }

    static Finding caught_error(const std::string& message) {
        return finding_of(
            "capture-error",
            fmt::format("This call breaks the capture ({}). Catching its error does not mend that.", message),
            "Take it out of the captured code.");
    }

    static Finding other_thread(const std::string& what, const GraphState& graph,
                                const EventContext& context) {
        Finding finding = finding_of(
            "other-thread",
            fmt::format("Here another thread {} during the capture at {}. In the default error mode, that "
                        "breaks the capture.",
                        what, context.place_text(graph.captured_at)),
            "Capture with capture_error_mode=\"thread_local\", or start that thread after the capture.");
        finding.consequences = {context.consequence(graph.captured_at, "the capture begins here")};
        return finding;
    }

    static Finding destroyed_in_capture(GraphId destroyed, EventContext& context) {
        return finding_of(
            "capture-error",
            fmt::format("This destroys {} while another capture is under way, which CUDA does not allow.",
                        context.graph_text(destroyed)),
            "Let go of the old graph before the capture, and call gc.collect() if it is in a reference "
            "cycle.");
    }

    static Finding seeded() {
        return finding_of(
            "reseeded-generator",
            "A CUDA generator is seeded or set inside the capture. PyTorch refuses that or ignores it, and "
            "no "
            "replay does it again.",
            "Seed before each replay instead. In torch.utils.checkpoint, give preserve_rng_state=False.");
    }

    static Finding compiled() {
        return finding_of("compile-in-capture",
                          "torch.compile compiles this call inside the capture, where CUDA allows neither "
                          "its tuning nor its "
                          "look at the generator.",
                          "Before the capture, call it with the same shapes, dtypes and grad mode.");
    }

    static Finding left_out(const OpLaunch& op, bool is_on_other_thread, const GraphState& graph,
                            const EventContext& context) {
        const int device = context.names.streams[op.stream].device;
        const int captured = context.names.streams[graph.capture_stream].device;
        Finding finding =
            device != captured
                ? finding_of(
                      "other-stream",
                      fmt::format(
                          "{} runs on cuda:{}, but the capture is on cuda:{}. So it runs once, now, and is "
                          "missing from every replay.",
                          context.op_name(op.operator_id), device, captured),
                      fmt::format(
                          "Capture on the tensors' device: call torch.cuda.set_device({}) first, and give "
                          "torch.cuda.graph a stream made after that.",
                          device))
                : finding_of(
                      "other-stream",
                      fmt::format(
                          "{} runs on {}, which has not joined the capture. So it runs once, now, and is "
                          "missing from every replay.",
                          context.op_name(op.operator_id), context.stream_text(op.stream)),
                      is_on_other_thread ? "Each thread has its own current stream. Call this on the "
                                           "capturing thread, or give the other "
                                           "thread the capture's stream with torch.cuda.stream(...)."
                                         : "Launch it on torch.cuda.current_stream(), asked for at the time "
                                           "of the call. To use a side "
                                           "stream, first fork it with "
                                           "side.wait_stream(torch.cuda.current_stream()), and join it "
                                           "afterwards.");
        finding.consequences = {context.consequence(graph.captured_at, "the capture begins here")};
        return finding;
    }

    static std::optional<Cause> unjoined(GraphId id, const Capture& capture, EventContext& context) {
        const GraphState& graph = context.graphs[id];
        const auto op = std::ranges::find_if(graph.ops, [&](const CapturedOp& captured) {
            return !context.order.clocks(id).is_before(captured.launch.stream, captured.number,
                                                       graph.capture_stream);
        });
        if (op == graph.ops.end()) {
            return std::nullopt;
        }
        Finding finding = finding_of(
            "unjoined-stream",
            fmt::format(
                "{} runs on {}, and the capturing stream does not wait for it before the capture ends.",
                context.op_name(op->launch.operator_id), context.stream_text(op->launch.stream)),
            is_asynchronous_collective(context.names.symbols.operators[op->launch.operator_id])
                ? "Before the capture ends, call wait() on the work that the collective returns."
                : "After that stream's last work in the capture, join it: "
                  "torch.cuda.current_stream().wait_stream(side).");
        if (const auto fork = capture.forked_at.find(op->launch.stream); fork != capture.forked_at.end()) {
            finding.consequences.push_back(context.consequence(fork->second, "the stream is forked here"));
        }
        finding.consequences.push_back(
            context.consequence(graph.captured_at, "this capture fails at its end"));
        return Cause{finding, op->stack};
    }

    static void conclude(const CaptureEnd& end, const Capture& capture, EventContext& context) {
        const auto report = [&](const std::optional<Cause>& cause, bool explains_failure) {
            if (cause) {
                context.report(cause->finding, cause->stack, end.graph).explains_failure = explains_failure;
                context.explained_graphs.insert(end.graph);
            }
        };
        if (capture.compiled || capture.seeded) {
            report(capture.compiled ? capture.compiled : capture.seeded, says(end.error, "apture"));
        } else if (capture.destroyed_graph && (context.graphs[end.graph].is_emulated ||
                                               says(end.error, "previous error during capture"))) {
            report(capture.destroyed_graph, !end.error.empty());
        } else if (says(end.error, "unjoined work")) {
            report(unjoined(end.graph, capture, context), true);
        } else if (says(end.error, "previous error during capture")) {
            report(capture.refused ? capture.refused : capture.suspected, true);
        } else if (!end.is_refused) {
            // A stream that was never forked cannot be joined either.
            const bool fails_at_join = says(end.error, "uncaptured work");
            if (end.error.empty() ||
                (fails_at_join && capture.left_out && !context.is_in_backward(capture.left_out->stack))) {
                report(capture.left_out, fails_at_join);
            }
        }
    }

    std::map<GraphId, Capture> open_;
};

}  // namespace

std::unique_ptr<EventRule> capture_errors_rule() {
    return std::make_unique<CaptureErrorsRule>();
}

}  // namespace graphstep
