// `unzeroed-gradient`: a graph adds to a gradient that has already been used for a step. Adding up several
// replays before one step is fine.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class UnzeroedGradientRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* end = event.as<CaptureEnd>()) {
            note_graph(*end, context);
        } else if (gradients_.empty()) {
            return;
        } else if (const auto* op = event.as<OpLaunch>(); op != nullptr && op->graph == no_id) {
            for (const Step& step : steps_of(*op, event.stack, context)) {
                take(step, no_id, context);
            }
        } else if (const auto* replay = event.as<Replay>()) {
            const auto [steps, is_new] = graph_steps_.try_emplace(replay->graph);
            for (const CapturedOp& captured :
                 is_new ? std::span(context.graphs[replay->graph].ops) : std::span<CapturedOp>()) {
                std::ranges::copy(steps_of(captured.launch, captured.stack, context),
                                  std::back_inserter(steps->second));
            }
            for (const Step& step : steps->second) {
                take(step, replay->graph, context);
            }
        } else if (const auto* free = event.as<Free>()) {
            gradients_.erase(free->allocation);
            weights_.erase(free->allocation);
        } else if (const auto* destroyed = event.as<GraphDestroy>()) {
            graph_steps_.erase(destroyed->graph);
        }
    }

private:
    /// What has happened since it was last cleared.
    enum class Stage { cleared, added_to, read, used_for_step };
    struct Gradient {
        std::string weight;
        Stage stage = Stage::cleared;
        StackId step_at = no_id;
    };
    struct Step {
        enum class Kind { add, clear, overwrite, scale, read, write_weight };
        Kind kind;
        AllocationId gradient;
        StackId stack;
    };

    void note_graph(const CaptureEnd& end, EventContext& context) {
        for (const GraphMemory& memory : end.memory) {
            if (memory.is_input && !memory.gradient_of.empty() &&
                context.graphs[end.graph].written.contains(memory.allocation) &&
                gradients_.try_emplace(memory.allocation, memory.gradient_of).second) {
                weights_[memory.weight] = memory.allocation;
                graph_steps_.clear();
            }
        }
    }

    std::vector<Step> steps_of(const OpLaunch& op, StackId stack, const EventContext& context) const {
        using enum Step::Kind;
        std::vector<Step> steps;
        const std::string_view name = context.op_name(op.operator_id);
        for (const ByteRange& range : op.reads) {
            if (gradients_.contains(range.allocation)) {
                steps.push_back({read, range.allocation, stack});
            }
        }
        for (const ByteRange& range : op.writes) {
            if (gradients_.contains(range.allocation)) {
                const bool is_read = has_allocation(op.reads, range.allocation);
                if (name == "add_" && context.is_in_backward(stack)) {
                    steps.push_back({add, range.allocation, stack});
                } else if (!is_read || name.find("mul_") != std::string_view::npos) {
                    steps.push_back({is_read            ? scale
                                     : op.reads.empty() ? clear
                                                        : overwrite,
                                     range.allocation, stack});
                }
            } else if (const auto weight = weights_.find(range.allocation); weight != weights_.end()) {
                steps.push_back({write_weight, weight->second, stack});
            }
        }
        return steps;
    }

    void take(const Step& step, GraphId graph, EventContext& context) {
        const auto found = gradients_.find(step.gradient);
        if (found == gradients_.end()) {
            return;
        }
        Gradient& gradient = found->second;
        if (step.kind == Step::Kind::add && gradient.stage == Stage::used_for_step && graph != no_id) {
            report(gradient, step.stack, graph, context);
        }
        // Before the step, scaling is clipping. After it, the factor may be 0.
        // What is copied into a gradient that has just been read is that gradient again, as after DDP's
        // all-reduce.
        if (step.kind == Step::Kind::add || step.kind == Step::Kind::clear ||
            (step.kind == Step::Kind::overwrite && gradient.stage != Stage::read) ||
            (step.kind == Step::Kind::scale && gradient.stage == Stage::used_for_step)) {
            gradient.stage = step.kind == Step::Kind::add ? Stage::added_to : Stage::cleared;
        } else if (step.kind == Step::Kind::read && gradient.stage == Stage::added_to) {
            gradient.stage = Stage::read;
        } else if (step.kind == Step::Kind::write_weight && gradient.stage == Stage::read) {
            gradient.stage = Stage::used_for_step;
            gradient.step_at = step.stack;
        }
    }

    void report(const Gradient& gradient, StackId backward, GraphId graph, EventContext& context) {
        if (!reported_.insert(context.place(backward)).second) {
            return;
        }
        Finding finding =
            finding_of("unzeroed-gradient",
                       fmt::format("The gradient of {} existed before the capture, so each replay adds to "
                                   "it. Nothing clears it after the "
                                   "step at {}, so every step uses the sum of all the gradients before it.",
                                   gradient.weight, context.place_text(gradient.step_at)),
                       "Call optimizer.zero_grad() just before the capture, so that each replay overwrites "
                       "the gradients. To add up "
                       "several replays, call zero_grad(set_to_none=False) after each step.");
        finding.consequences = {
            context.consequence(gradient.step_at, "the step uses it here"),
            context.consequence(context.graphs[graph].replay_stack, "the next replay adds to it here")};
        context.report(std::move(finding), backward, graph);
    }

    std::unordered_map<AllocationId, Gradient> gradients_;
    /// Each weight's gradient.
    std::unordered_map<AllocationId, AllocationId> weights_;
    std::map<GraphId, std::vector<Step>> graph_steps_;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> unzeroed_gradient_rule() {
    return std::make_unique<UnzeroedGradientRule>();
}

}  // namespace graphstep
