// `lost-gradient`: weights no longer have the gradients that a graph fills for an optimizer outside the
// graph.

#include <spdlog/fmt/ranges.h>

#include <algorithm>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class LostGradientRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* setting = event.as<OptimizerSetting>()) {
            with_step_.insert(setting->graph);
        } else if (const auto* end = event.as<CaptureEnd>()) {
            note_graph(*end, context);
        } else if (const auto* free = event.as<Free>()) {
            note_loss(free->allocation, event.stack, true, context);
        } else if (const auto* variable = event.as<VariableRebound>()) {
            note_loss(variable->from, event.stack, false, context);
        } else if (const auto* op = event.as<OpLaunch>();
                   op != nullptr && op->graph == no_id && lost_.contains(last_replayed_)) {
            see_op(*op, event, context);
        } else if (const auto* replay = event.as<Replay>()) {
            last_replayed_ = replay->graph;
            if (const auto lost = lost_.find(replay->graph); lost != lost_.end()) {
                see_replay(lost, event, context);
            }
        } else if (event.as<ProcessEnd>() != nullptr) {
            for (auto& [graph, lost] : lost_) {
                report(graph, lost, context);
            }
        }
    }

private:
    struct Gradient {
        GraphId graph;
        std::string name;
        AllocationId weight;
        /// The graph adds to memory from before the capture, which the allocator may now give to another
        /// tensor.
        bool is_input;
        StackId freed_at = no_id;
        /// The weight was changed right after a replay, by a step that cannot have had this gradient.
        bool was_stepped_without = false;
        /// The allocation, if the program has kept it and so may still hand it to the optimizer.
        AllocationId kept_in = 0;
    };
    struct Lost {
        std::vector<Gradient> gradients;
        /// The number and stack of the first replay without them.
        std::int64_t replay = -1;
        StackId replay_stack = no_id;
    };

    /// As a graph does that adds each gradient to a buffer of the program's.
    static std::set<AllocationId> passed_on_by(const GraphState& graph, const EventContext& context) {
        static const std::set<std::string_view> passing{"copy_",    "add_",           "cat",          "clone",
                                                        "_to_copy", "_foreach_copy_", "_foreach_add_"};
        std::set<AllocationId> passed;
        for (const CapturedOp& op : graph.ops) {
            for (const ByteRange& read : passing.contains(context.op_name(op.launch.operator_id))
                                             ? op.launch.reads
                                             : std::span<const ByteRange>()) {
                if (!has_allocation(op.launch.writes, read.allocation)) {
                    passed.insert(read.allocation);
                }
            }
        }
        return passed;
    }

    /// `is_freed` is false if only the weight has let go of it.
    void note_loss(AllocationId allocation, StackId stack, bool is_freed, EventContext& context) {
        const auto [first, last] = gradients_.equal_range(allocation);
        for (auto entry = first; entry != last; ++entry) {
            Gradient& gradient = lost_[entry->second.graph].gradients.emplace_back(entry->second);
            gradient.freed_at = stack;
            gradient.is_input &= is_freed;
            gradient.kept_in = is_freed ? 0 : allocation;
        }
        if (is_freed && first != last) {
            context.explained_memory.insert(allocation);
        }
        gradients_.erase(first, last);
    }

    void see_op(const OpLaunch& op, const Event& event, const EventContext& context) {
        if (context.is_in_backward(event.stack)) {
            last_replayed_ = no_id;
            return;
        }
        std::erase_if(lost_[last_replayed_].gradients, [&](const Gradient& gradient) {
            return gradient.kept_in != 0 && has_allocation(op.reads, gradient.kept_in);
        });
        for (Gradient& gradient : lost_[last_replayed_].gradients) {
            gradient.was_stepped_without |= has_allocation(op.writes, gradient.weight);
        }
    }

    void note_graph(const CaptureEnd& end, EventContext& context) {
        const GraphState& graph = context.graphs[end.graph];
        const std::set<AllocationId> passed_on = passed_on_by(graph, context);
        for (const GraphMemory& memory : end.memory) {
            const bool fills = memory.is_output || graph.written.contains(memory.allocation);
            const bool steps = with_step_.contains(end.graph) || graph.written.contains(memory.weight);
            if (memory.is_input && (!fills || steps)) {
                // A graph of the optimizer's step finds a gradient by its address.
                gradients_.erase(memory.allocation);
            } else if (fills && !steps && !memory.gradient_of.empty() &&
                       (memory.is_input || !passed_on.contains(memory.allocation))) {
                gradients_.emplace(memory.allocation,
                                   Gradient{end.graph, memory.gradient_of, memory.weight, memory.is_input});
            }
        }
    }

    /// The program has until the next replay to show that it updates the weights in some other way.
    void see_replay(std::map<GraphId, Lost>::iterator entry, const Event& event, EventContext& context) {
        Lost& lost = entry->second;
        const bool is_first = lost.replay < 0;
        if (is_first) {
            lost.replay = event.number;
            lost.replay_stack = event.stack;
        }
        if (!is_first || std::ranges::any_of(lost.gradients, &Gradient::is_input)) {
            report(entry->first, lost, context);
            lost_.erase(entry);
        }
    }

    void report(GraphId graph, Lost& lost, EventContext& context) {
        std::erase_if(lost.gradients, [&](const Gradient& gradient) {
            const Allocation* const weight = context.allocation(gradient.weight);
            // A GAN's generator also leaves gradients for the discriminator, which has a graph of its own.
            const bool has_other = std::ranges::any_of(
                gradients_, [&](const auto& other) { return other.second.weight == gradient.weight; });
            return !gradient.is_input && !gradient.was_stepped_without &&
                   (has_other || (weight != nullptr && weight->last_write.time > lost.replay));
        });
        if (lost.replay < 0 || lost.gradients.empty() ||
            !reported_.insert(context.place(lost.gradients.front().freed_at)).second) {
            return;
        }
        std::vector<std::string> weights;
        std::ranges::transform(lost.gradients, std::back_inserter(weights), &Gradient::name);
        Finding finding = finding_of(
            "lost-gradient",
            fmt::format("This drops the gradient that the graph fills for {}. Replays still write that "
                        "memory, but an optimizer "
                        "outside the graph no longer finds it, and skips {}.",
                        fmt::join(weights, ", "), weights.size() > 1 ? "these weights" : "the weight"),
            "Keep the tensors: clear them with zero_grad(set_to_none=False), between captures too.");
        finding.consequences = {context.consequence(lost.replay_stack, "the graph is replayed here")};
        context.report(std::move(finding), lost.gradients.front().freed_at, graph);
    }

    std::multimap<AllocationId, Gradient> gradients_;
    std::map<GraphId, Lost> lost_;
    std::set<GraphId> with_step_;
    /// `no_id` once an eager backward pass has followed it.
    GraphId last_replayed_ = no_id;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> lost_gradient_rule() {
    return std::make_unique<LostGradientRule>();
}

}  // namespace graphstep
