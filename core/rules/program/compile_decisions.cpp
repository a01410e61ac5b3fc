// Where torch.compile was asked for CUDA graphs, and they gain nothing: `compile-skip`, `rerecorded-graph`
// and `graph-per-shape`.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

using Decision = CompileDecision::Kind;

/// PyTorch's own limit, beyond which it warns.
constexpr int most_shapes = 8;
/// A program may take a few recordings to settle.
constexpr int most_wasted_recordings = 3;

std::string skip_fix(const CompileDecision& decision) {
    const auto mentions = [&](std::string_view part) {
        return lowercase(decision.reason).find(part) != std::string::npos;
    };
    if (decision.is_only_for_lack_of_gpu) {
        return "That only means that nothing in it runs on a GPU. There it may be captured, or have another "
               "reason.";
    }
    if (decision.kind == Decision::recompile_limit) {
        return "Pad the inputs to a few sizes, or pass the value that changes as a tensor on the GPU.";
    }
    if (mentions("mutated input")) {
        return "If that tensor is the same in every call, as a cache is, mark it once with "
               "torch._dynamo.mark_static_address(tensor), or make it a buffer of the module. Otherwise "
               "return a new tensor.";
    }
    if (mentions("cpu") || mentions("devicecopy") || mentions("multiple devices")) {
        return "Make that tensor on the GPU, or move it there before the call.";
    }
    return "Remove the cause, or accept that these kernels are launched one by one.";
}

Finding skip_finding(const CompileDecision& decision) {
    Finding finding = finding_of(
        "compile-skip",
        decision.kind == Decision::recompile_limit
            ? fmt::format("{} is not compiled again, so its new cases run eagerly, outside CUDA graphs: {}.",
                          decision.region, decision.reason)
            : fmt::format("{} is {}left out of CUDA graphs. torch.compile's reason: {}.", decision.region,
                          decision.kind == Decision::partition ? "partly " : "", decision.reason),
        skip_fix(decision));
    finding.severity = decision.is_only_for_lack_of_gpu ? Severity::note : finding.severity;
    return finding;
}

class CompileDecisionsRule : public EventRule {
public:
    void see(const Event& event, EventContext& context) override {
        if (const auto* function = event.as<CompiledFunction>();
            function != nullptr && !function->wants_graphs) {
            without_graphs_.insert(function->function);
        } else if (const auto* decision = event.as<CompileDecision>()) {
            see_decision(*decision, event.stack, context);
        } else if (const auto* replay = event.as<Replay>();
                   replay != nullptr && rerecordings_.contains(replay->graph)) {
            Rerecording& graph = rerecordings_.at(replay->graph);
            graph.is_used_again |= rerecorded_[graph.function].latest_graph != replay->graph;
        } else if (const auto* recording = event.as<CompiledRecording>()) {
            if (const auto found = rerecorded_.find(recording->function);
                found != rerecorded_.end() && std::exchange(found->second.awaits_graph, false)) {
                found->second.latest_graph = recording->graph;
                rerecordings_[recording->graph] = {recording->function};
            }
        } else if (const auto* work = event.as<CompiledWork>();
                   work != nullptr && work->phase == CompiledWork::Phase::backward) {
            pending_.clear();
        } else if (event.as<ProcessEnd>() != nullptr) {
            report_rerecordings(context);
            report_pending_backwards(context);
        }
    }
    bool needs_stream_order() const override { return false; }

private:
    /// The latest of a function's decisions of one kind.
    struct Repeated {
        CompileDecision decision;
        StackId stack = no_id;
        std::int64_t count = 0;
        bool awaits_graph = false;
        GraphId latest_graph = no_id;
    };
    struct Rerecording {
        FunctionId function = no_id;
        /// It was replayed after the function's next one had been made.
        bool is_used_again = false;
    };

    void see_decision(const CompileDecision& decision, StackId stack, EventContext& context) {
        const Decision kind = decision.kind;
        if (kind == Decision::skip || kind == Decision::partition ||
            (kind == Decision::recompile_limit && !without_graphs_.contains(decision.function))) {
            if (reported_.emplace(context.place(stack), decision.reason).second) {
                context.report(skip_finding(decision), stack);
            }
        } else if (kind == Decision::new_shape) {
            // The first shape is no decision.
            if (++shapes_[{decision.function, decision.region}] == most_shapes &&
                has_many_shapes_.insert(decision.function).second) {
                context.report(
                    finding_of(
                        "graph-per-shape",
                        fmt::format("{} has now run with {} different sizes. Each is warmed up and recorded "
                                    "anew, which takes time and memory, and there is no limit to them.",
                                    decision.region, most_shapes + 1),
                        "Pad the inputs to a few sizes. Or list the sizes that deserve a graph in "
                        "torch._inductor.config.triton.cudagraph_capture_sizes."),
                    stack);
            }
        } else if (kind == Decision::rerecording || kind == Decision::pending_backward) {
            Repeated& repeated = (kind == Decision::rerecording ? rerecorded_ : pending_)[decision.function];
            repeated = {decision, stack, repeated.count + 1, true, repeated.latest_graph};
        }
    }

    // Only the end of the program shows which recordings were never used again.
    void report_rerecordings(EventContext& context) const {
        for (const auto& [function, repeated] : rerecorded_) {
            const auto wasted = std::ranges::count_if(rerecordings_, [&](const auto& entry) {
                return entry.second.function == function && !entry.second.is_used_again &&
                       entry.first != repeated.latest_graph;
            });
            if (wasted > most_wasted_recordings) {
                context.report(
                    finding_of(
                        "rerecorded-graph",
                        fmt::format(
                            "{} was recorded again {} times, and {} of those graphs were given up for the "
                            "next. Each takes time, and keeps its memory. The last reason: {}.",
                            repeated.decision.region, repeated.count, wasted, repeated.decision.reason),
                        "Keep that tensor at one address: make it once, and give it new values with copy_ or "
                        "zero_. One that is new in each call must be neither a parameter, nor a buffer, nor "
                        "marked with mark_static_address."),
                    repeated.stack);
            }
        }
    }

    void report_pending_backwards(EventContext& context) const {
        for (const auto& [function, repeated] : pending_) {
            if (repeated.count >= most_wasted_recordings) {
                context.report(
                    finding_of(
                        "rerecorded-graph",
                        fmt::format(
                            "{} was warmed up or recorded anew in {}, instead of being replayed. Earlier "
                            "outputs were still alive, and awaited a backward pass that never came.",
                            repeated.decision.region, count_text(repeated.count, "call")),
                        "Call it under torch.no_grad(), or call torch.compiler.cudagraph_mark_step_begin() "
                        "before each call. Clone the outputs that you keep."),
                    repeated.stack);
            }
        }
    }

    std::set<FunctionId> without_graphs_;
    std::set<FunctionId> has_many_shapes_;
    std::map<std::pair<FunctionId, std::string>, int> shapes_;
    std::map<FunctionId, Repeated> rerecorded_;
    std::map<GraphId, Rerecording> rerecordings_;
    /// Since the last backward pass.
    std::map<FunctionId, Repeated> pending_;
    std::set<std::pair<Frame, std::string>> reported_;
};

}  // namespace

std::unique_ptr<EventRule> compile_decisions_rule() {
    return std::make_unique<CompileDecisionsRule>();
}

}  // namespace graphstep
