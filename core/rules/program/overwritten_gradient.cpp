// `lost-gradient` as a warning: the program replays several microbatches for each step, as if their gradients
// added up, but each replay overwrites them.

#include <spdlog/fmt/fmt.h>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

/// Once may be a warm-up.
constexpr int steps_to_be_sure = 2;

class OverwrittenGradientRule : public EventRule {
public:
    void see(const Event& event, EventContext& context) override {
        if (const auto* end = event.as<CaptureEnd>()) {
            note_graph(*end, context);
        } else if (const auto* replay = event.as<Replay>()) {
            if (const auto found = gradients_.find(replay->graph); found != gradients_.end()) {
                ++found->second.unread_replays;
            }
            for (auto& [graph, gradient] : gradients_) {
                const GraphState& replayed = context.graphs[replay->graph];
                if (replayed.inputs.contains(gradient.memory.allocation)) {
                    note_read(gradient);
                }
                if (replayed.written.contains(gradient.memory.weight)) {
                    note_step(graph, gradient, event.stack, context);
                }
            }
        } else if (const auto* op = event.as<OpLaunch>(); op != nullptr && op->graph == no_id) {
            for (auto& [graph, gradient] : gradients_) {
                if (has_allocation(op->reads, gradient.memory.allocation)) {
                    note_read(gradient);
                }
                if (has_allocation(op->writes, gradient.memory.weight)) {
                    note_step(graph, gradient, event.stack, context);
                }
            }
        } else if (const auto* destroyed = event.as<GraphDestroy>()) {
            gradients_.erase(destroyed->graph);
        }
    }

private:
    /// One stands for all those of its graph.
    struct Gradient {
        GraphMemory memory;
        std::int64_t unread_replays = 0;
        /// How many replays came before the read that the next step will use.
        std::int64_t replays_for_step = 0;
        int lossy_steps = 0;
    };

    void note_graph(const CaptureEnd& end, EventContext& context) {
        const GraphState& graph = context.graphs[end.graph];
        for (const GraphMemory& memory : end.memory) {
            if (!memory.is_input && !memory.gradient_of.empty() && !graph.written.contains(memory.weight)) {
                gradients_.try_emplace(end.graph, memory);
            }
        }
    }

    static void note_read(Gradient& gradient) {
        if (gradient.unread_replays > 0) {
            gradient.replays_for_step = std::exchange(gradient.unread_replays, 0);
        }
    }

    static void note_step(GraphId id, Gradient& gradient, StackId step, EventContext& context) {
        const std::int64_t replays = std::exchange(gradient.replays_for_step, 0);
        if (replays == 0 || gradient.lossy_steps == steps_to_be_sure) {
            return;
        }
        gradient.lossy_steps = replays > 1 ? gradient.lossy_steps + 1 : 0;
        if (gradient.lossy_steps < steps_to_be_sure) {
            return;
        }
        Finding finding =
            finding_of("lost-gradient",
                       fmt::format("The graph is replayed {} times for the step at {}. The gradient of {} "
                                   "was None at the capture, so each "
                                   "replay overwrites it, and the step has only the last one's.",
                                   replays, context.place_text(step), gradient.memory.gradient_of),
                       "To add them up, capture with gradients that exist, and clear them after each step "
                       "with zero_grad(set_to_none=False).");
        finding.severity = Severity::warning;
        finding.consequences = {context.consequence(gradient.memory.stack, "the graph writes it here"),
                                context.consequence(step, "the step uses it here")};
        context.report(std::move(finding), context.graphs[id].replay_stack, id);
    }

    std::map<GraphId, Gradient> gradients_;
};

}  // namespace

std::unique_ptr<EventRule> overwritten_gradient_rule() {
    return std::make_unique<OverwrittenGradientRule>();
}

}  // namespace graphstep
