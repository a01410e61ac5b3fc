// `overwritten-output`: what was taken of a graph's output after one replay is read after a later one.

#include <spdlog/fmt/fmt.h>

#include <set>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class OverwrittenOutputRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        const auto* read = event.as<OutputRead>();
        if (read == nullptr) {
            return;
        }
        const GraphState& graph = context.graphs[read->graph];
        if (graph.replay_number < read->events_before || context.explained_graphs.contains(read->graph) ||
            !reported_.insert(context.place(read->taken_at)).second) {
            return;
        }
        Finding finding = finding_of(
            "overwritten-output",
            fmt::format(
                "An output of the graph is kept at {} without a copy. The replay at {} overwrites it, so "
                "{} gets the newer values.",
                context.place_text(read->taken_at), context.place_text(graph.replay_stack),
                context.place_text(event.stack)),
            "Keep a copy instead, with output.clone(), or finish with the values before the next replay.");
        if (context.is_in_backward(read->taken_at)) {
            finding.message = fmt::format(
                "The backward pass at {} leaves the graph's own buffer in a weight's .grad. The one at {} "
                "overwrites that "
                "buffer, so the earlier gradient is lost and the later one counts twice.",
                context.place_text(read->taken_at), context.place_text(graph.replay_stack));
            finding.fix =
                "Before the first backward pass, give each weight a gradient of its own: weight.grad = "
                "torch.zeros_like(weight). Clear them with zero_grad(set_to_none=False).";
        }
        finding.consequences = {context.consequence(graph.replay_stack, "a later replay overwrites it here"),
                                context.consequence(event.stack, "it is read here")};
        context.report(std::move(finding), read->taken_at, read->graph);
    }

private:
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> overwritten_output_rule() {
    return std::make_unique<OverwrittenOutputRule>();
}

}  // namespace graphstep
