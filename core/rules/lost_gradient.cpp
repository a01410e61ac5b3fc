// `lost-gradient`: a weight no longer has the gradient that a graph fills for an optimizer outside the graph.

#include <spdlog/fmt/fmt.h>

#include <set>
#include <unordered_map>

#include "core/rules/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class LostGradientRule : public EventRule {
public:
    void see(const Event& event, EventContext& context) override {
        if (const auto* setting = event.as<OptimizerSetting>()) {
            exempt_.insert(setting->graph);
        } else if (const auto* end = event.as<CaptureEnd>()) {
            note_graph(*end);
        } else if (const auto* free = event.as<Free>()) {
            if (auto freed = gradients_.extract(free->allocation)) {
                freed.mapped().freed_at = event.stack;
                first_lost_.try_emplace(freed.mapped().graph, freed.mapped());
            }
        } else if (const auto* replay = event.as<Replay>()) {
            if (const auto lost = first_lost_.extract(replay->graph);
                lost && exempt_.insert(replay->graph).second) {
                report(lost.mapped(), event.stack, context);
            }
        }
    }

private:
    struct Gradient {
        GraphId graph;
        std::string weight;
        StackId freed_at = no_id;
    };

    void note_graph(const CaptureEnd& end) {
        for (const GraphMemory& memory : end.memory) {
            // A graph of the optimizer's step finds a gradient by its address.
            if (memory.is_input) {
                gradients_.erase(memory.allocation);
            } else if (memory.is_output && !memory.gradient_of.empty()) {
                gradients_.insert_or_assign(memory.allocation, Gradient{end.graph, memory.gradient_of});
            }
        }
    }

    static void report(const Gradient& gradient, StackId replay, EventContext& context) {
        Finding finding = finding_of(
            "lost-gradient",
            fmt::format(
                "The gradient of {} is freed here. The graph still writes that memory, but an optimizer "
                "outside the graph no longer finds it, and skips the weight.",
                gradient.weight),
            "Do not clear the gradients between replays: each replay overwrites them.");
        finding.consequences = {context.consequence(replay, "the graph is replayed here")};
        context.report(std::move(finding), gradient.freed_at, gradient.graph);
    }

    std::unordered_map<AllocationId, Gradient> gradients_;
    std::map<GraphId, Gradient> first_lost_;
    /// The graphs that hold the optimizer's step, or have been reported.
    std::set<GraphId> exempt_;
};

}  // namespace

std::unique_ptr<EventRule> lost_gradient_rule() {
    return std::make_unique<LostGradientRule>();
}

}  // namespace graphstep
