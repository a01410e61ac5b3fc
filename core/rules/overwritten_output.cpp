// `overwritten-output`: what was taken of a graph's output after one replay is read after a later one.

#include <spdlog/fmt/fmt.h>

#include <set>

#include "core/rules/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class OverwrittenOutputRule : public EventRule {
public:
    void see(const Event& event, EventContext& context) override {
        const auto* read = event.as<OutputRead>();
        if (read == nullptr) {
            return;
        }
        const EventContext::Graph& graph = context.graphs[read->graph];
        if (graph.replay_number < read->events_before ||
            !reported_.emplace(read->graph, context.place(read->taken_at)).second) {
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
        finding.consequences = {context.consequence(graph.replay_stack, "a later replay overwrites it here"),
                                context.consequence(event.stack, "it is read here")};
        context.report(std::move(finding), read->taken_at, read->graph);
    }

private:
    std::set<std::pair<GraphId, Frame>> reported_;
};

}  // namespace

std::unique_ptr<EventRule> overwritten_output_rule() {
    return std::make_unique<OverwrittenOutputRule>();
}

}  // namespace graphstep
