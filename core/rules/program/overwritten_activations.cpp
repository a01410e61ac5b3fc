// `overwritten-activations`: a forward graph is replayed again before the backward pass that needs what its
// earlier replay saved.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class OverwrittenActivationsRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* end = event.as<CaptureEnd>()) {
            find_forward_graphs(end->graph, context);
        } else if (const auto* replay = event.as<Replay>()) {
            if (replay->forward_graph == no_id) {
                check_order(replay->graph, context);
            } else if (context.graphs[replay->forward_graph].replay_number > replay->forward_replay &&
                       needs_forward(*replay, context)) {
                report(replay->forward_graph, replay->graph, context);
            }
        } else if (const auto* destroyed = event.as<GraphDestroy>()) {
            backward_graphs_.erase(destroyed->graph);
        }
    }

private:
    struct Forward {
        /// How often it had been replayed at the last backward pass, and how often since the one before.
        std::int64_t replays = 0;
        std::int64_t new_replays = 0;
    };

    void find_forward_graphs(GraphId id, EventContext& context) {
        for (const auto& [allocation, access] : context.graphs[id].inputs) {
            const Allocation* const memory = context.allocation(allocation);
            if (memory != nullptr && memory->made_in != no_id && context.is_in_backward(access.stack) &&
                !context.is_in_backward(memory->made_at)) {
                backward_graphs_[id][memory->made_in] = {};
            }
        }
    }

    /// Whether the backward graph reads a result of the forward one, or an input that has been filled again.
    static bool needs_forward(const Replay& replay, EventContext& context) {
        const GraphState& forward = context.graphs[replay.forward_graph];
        return std::ranges::any_of(context.graphs[replay.graph].inputs, [&](const auto& input) {
            const Allocation* const memory = context.allocation(input.first);
            return forward.written.contains(input.first) ||
                   (forward.inputs.contains(input.first) && memory != nullptr &&
                    memory->last_write.time > replay.forward_replay);
        });
    }

    /// Without autograd to pair the passes, it shows as two forward passes and then two backward ones.
    void check_order(GraphId backward, EventContext& context) {
        const auto found = backward_graphs_.find(backward);
        if (found == backward_graphs_.end()) {
            return;
        }
        for (auto& [id, forward] : found->second) {
            const std::int64_t replays = context.graphs[id].replays;
            const std::int64_t new_replays = replays - std::exchange(forward.replays, replays);
            if (std::exchange(forward.new_replays, new_replays) > 1 && new_replays == 0) {
                report(id, backward, context);
            }
        }
    }

    void report(GraphId forward, GraphId backward_graph, EventContext& context) {
        const GraphState& graph = context.graphs[forward];
        context.explained_memory.insert(graph.written.begin(), graph.written.end());
        context.explained_graphs.insert({forward, backward_graph});
        if (!reported_.insert(context.place(graph.replay_stack)).second) {
            return;
        }
        const StackId backward = context.graphs[backward_graph].replay_stack;
        Finding finding =
            finding_of("overwritten-activations",
                       fmt::format("This forward pass overwrites the activations that an earlier one of the "
                                   "same graph saved. The backward "
                                   "pass at {} needs the earlier ones, so its gradients are wrong.",
                                   context.place_text(backward)),
                       "Run each backward pass before the next forward pass, or capture one pair of graphs "
                       "for each microbatch that "
                       "is under way.");
        finding.consequences = {context.consequence(backward, "the backward pass reads them here")};
        context.report(std::move(finding), graph.replay_stack, forward);
    }

    std::map<GraphId, std::map<GraphId, Forward>> backward_graphs_;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> overwritten_activations_rule() {
    return std::make_unique<OverwrittenActivationsRule>();
}

}  // namespace graphstep
