// `non-finite` for a replay's results, and `not-kept`.

#include <spdlog/fmt/fmt.h>

#include <unordered_map>

#include "core/base/text.h"
#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

using Origin = NonFiniteResult::Origin;

/// A bit for each graph. Graphs whose ids are 64 apart share one.
using GraphSet = std::uint64_t;

GraphSet set_of(GraphId graph) {
    return GraphSet{1} << (static_cast<unsigned>(graph) % 64);
}

Finding made_by_op(const NonFiniteResult& found, const EventContext& context) {
    const std::string made = found.nans > 0 ? count_text(found.nans, "NaN")
                                            : count_text(found.infinities, "infinity", "infinities");
    Finding finding = finding_of(
        "non-finite",
        fmt::format("In replay {}, {}{} makes {} {}, and {} ends up with {}.", found.replay, found.op_name,
                    found.is_backward ? ", in the backward pass of this line," : "", made,
                    !found.is_from_infinity ? "from finite operands"
                    : found.input.empty()   ? "out of an infinite constant"
                                            : "out of an infinity that came in through " + found.input,
                    found.result, found.has_nans ? "NaN" : "an infinity"),
        found.is_from_infinity
            ? "If the infinity is a mask's, make sure that no row is masked entirely, or mask with a large "
              "finite number."
            : "Keep the operand inside the op's domain, for example with clamp or a small epsilon.");
    if (found.written_at != no_id) {
        finding.consequences.push_back(
            context.consequence(found.written_at, found.input + " is written here"));
    }
    return finding;
}

Finding came_in(const NonFiniteResult& found, StackId read_at, const EventContext& context) {
    Finding finding =
        finding_of("non-finite",
                   fmt::format("Replay {} begins with {} in {}{}, and {} ends up with NaN.", found.replay,
                               count_text(found.nans, "NaN"), found.input,
                               found.written_at == no_id
                                   ? ""
                                   : ", which was last written at " + context.place_text(found.written_at),
                               found.result),
                   fmt::format("Look at what the program puts into {} before the replay.", found.input));
    finding.consequences.push_back(
        context.consequence(read_at, fmt::format("the graph's {} reads it here", found.op_name)));
    return finding;
}

class NonFiniteRule : public EventRule {
public:
    void see(const Event& event, EventContext& context) override {
        if (const auto* op = event.as<OpLaunch>();
            op != nullptr && op->graph == no_id && !made_from_.empty()) {
            follow(*op, context);
        } else if (const auto* replay = event.as<Replay>()) {
            follow(*replay, context);
        } else if (const auto* free = event.as<Free>()) {
            if (const Allocation* const memory = context.allocation(free->allocation);
                memory == nullptr || memory->users.empty()) {
                made_from_.erase(free->allocation);
            }
        } else if (const auto* found = event.as<NonFiniteResult>()) {
            report(*found, event.stack, context);
        } else if (const auto* lost = event.as<ReplayNotKept>()) {
            context
                .report(finding_of("not-kept",
                                   fmt::format("Replay {} was not kept: {}.", lost->replay, lost->message),
                                   "The verdict does not depend on it."),
                        event.stack, lost->graph)
                .finding.replay = lost->replay;
        }
    }
    bool needs_stream_order() const override { return false; }

private:
    GraphSet made_from(AllocationId id) const {
        const auto found = made_from_.find(id);
        return found != made_from_.end() ? found->second : 0;
    }

    void follow(const OpLaunch& op, const EventContext& context) {
        GraphSet graphs = 0;
        for (const ByteRange& range : op.reads) {
            graphs |= made_from(range.allocation);
        }
        for (const ByteRange& range : op.writes) {
            if (graphs == 0) {
                made_from_.erase(range.allocation);
            } else if (context.allocation(range.allocation) != nullptr) {
                made_from_[range.allocation] = graphs;
            }
        }
    }

    void follow(const Replay& replay, EventContext& context) {
        const GraphState& graph = context.graphs[replay.graph];
        GraphSet& inputs = inputs_made_from_[replay.graph] = 0;
        for (const auto& [id, access] : graph.inputs) {
            inputs |= made_from(id);
        }
        for (const AllocationId id : graph.written) {
            made_from_[id] = inputs | set_of(replay.graph);
        }
    }

    /// Whether it is the effect of something that has a finding already.
    bool is_explained(const NonFiniteResult& found, EventContext& context) {
        const GraphState& graph = context.graphs[found.graph];
        const bool may_have_come_in = found.origin != Origin::op || found.is_from_infinity;
        // Cudagraph trees hands tensors from one graph to the next with no op and no new allocation.
        const GraphSet sources = inputs_made_from_[found.graph] | (graph.is_compiled ? compiled_ : 0);
        return context.explained_graphs.contains(found.graph) ||
               std::ranges::any_of(
                   graph.inputs,
                   [&](const auto& input) { return context.explained_memory.contains(input.first); }) ||
               (may_have_come_in && (sources & non_finite_) != 0);
    }

    void report(const NonFiniteResult& found, StackId stack, EventContext& context) {
        if (found.is_in_float16_gradients) {
            return;
        }
        const bool is_effect = is_explained(found, context);
        non_finite_ |= set_of(found.graph);
        compiled_ |= context.graphs[found.graph].is_compiled ? set_of(found.graph) : 0;
        if (is_effect) {
            return;
        }
        Finding finding =
            found.origin == Origin::op ? made_by_op(found, context)
            : found.origin == Origin::input
                ? came_in(found, stack, context)
                : finding_of(
                      "non-finite",
                      fmt::format("Replay {} is the first to leave NaN in {}. The op that makes it could "
                                  "not be found.",
                                  found.replay, found.result),
                      "Look at the replay's inputs, and for a race or an extension's kernel in the graph.");
        finding.op = found.op;
        if (found.origin != Origin::unknown) {
            finding.consequences.push_back(
                context.consequence(found.replayed_at, "the graph is replayed here"));
        }
        const bool blames_writer = found.origin == Origin::input && found.written_at != no_id;
        context.report(std::move(finding), blames_writer ? found.written_at : stack, found.graph)
            .finding.replay = found.replay;
    }

    /// By allocation, the graphs whose results its values come from.
    std::unordered_map<AllocationId, GraphSet> made_from_;
    /// The same for all the inputs of each graph's latest replay.
    std::map<GraphId, GraphSet> inputs_made_from_;
    /// The graphs that have left a NaN or an infinity, and those among them that are `torch.compile`'s.
    GraphSet non_finite_ = 0;
    GraphSet compiled_ = 0;
};

}  // namespace

std::unique_ptr<EventRule> non_finite_rule() {
    return std::make_unique<NonFiniteRule>();
}

}  // namespace graphstep
