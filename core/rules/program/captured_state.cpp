// State that a second replay does not carry on from the first: `state-reset` if the capture made it, and
// `stale-state` if the captured code binds its name to a new tensor.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

/// The op that changes the tensor after its first values have been read. A workspace has none, since it is
/// filled afresh before it is read, and neither has a table that is only read.
const CapturedOp* update_of(AllocationId allocation, std::span<const CapturedOp> later_ops) {
    bool was_read = false;
    for (const CapturedOp& op : later_ops) {
        was_read |= has_allocation(op.launch.reads, allocation);
        if (has_allocation(op.launch.writes, allocation)) {
            return was_read ? &op : nullptr;
        }
    }
    return nullptr;
}

class CapturedStateRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* change = event.as<StateChanged>()) {
            changes_[change->graph].emplace_back(*change, event.stack);
        } else if (const auto* replay = event.as<Replay>();
                   replay != nullptr && context.graphs[replay->graph].replays > 1) {
            std::erase_if(changes_[replay->graph], [&](const auto& entry) {
                return entry.first.kind == StateChanged::Kind::rebound
                           ? check_rebound(entry.first, entry.second, context)
                           : (check_made(entry.first, entry.second, context), true);
            });
        } else if (const auto* destroyed = event.as<GraphDestroy>()) {
            changes_.erase(destroyed->graph);
        }
    }

private:
    /// Returns false if it must be looked at again before the next replay.
    bool check_rebound(const StateChanged& change, StackId stack, EventContext& context) {
        const GraphState& graph = context.graphs[change.graph];
        const Allocation* const old = context.allocation(change.from);
        const Allocation* const now = context.allocation(change.to);
        if (old == nullptr || now == nullptr || old->is_freed || !graph.inputs.contains(change.from) ||
            !graph.written.contains(change.to) || old->last_write.time >= graph.previous_replay_number ||
            std::ranges::any_of(now->users, [&](GraphId user) {
                return user != change.graph && context.graphs[user].inputs.contains(change.to);
            })) {
            return true;
        }
        if (change.is_variable && old->last_write.time > graph.begin_number) {
            return true;
        }
        // `x = layer(x)` only reuses a name. It is state if the graph is fed through some other input.
        if (change.is_variable && std::ranges::none_of(graph.inputs, [&](const auto& input) {
                const Allocation* const memory = context.allocation(input.first);
                return memory != nullptr && memory->last_write.time > graph.previous_replay_number;
            })) {
            return false;
        }
        report(finding_of("stale-state",
                          fmt::format("The captured code reads {0}, and then binds that name to a new "
                                      "tensor. A replay binds nothing, so "
                                      "the one at {1} starts from the same old {0} as the one before.",
                                      change.name, context.place_text(graph.replay_stack)),
                          fmt::format("Update it in place: {}.copy_(...).", change.name)),
               stack, change.graph, context);
        return true;
    }

    void check_made(const StateChanged& change, StackId stack, EventContext& context) {
        const std::vector<CapturedOp>& ops = context.graphs[change.graph].ops;
        const Frame place = context.place(stack);
        const int last_line = std::max(change.last_line, place.line);
        const auto is_in_set_up = [&](const CapturedOp& op) {
            return std::ranges::any_of(context.names.symbols.frames_of(op.stack), [&](const Frame& frame) {
                return frame.file == place.file && frame.line >= place.line && frame.line <= last_line;
            });
        };
        const Allocation* const made = context.allocation(change.to);
        if (change.kind == StateChanged::Kind::optimizer || change.kind == StateChanged::Kind::carried) {
            if (made != nullptr && made->made_in == change.graph) {
                report_reset(change, change.name, stack, no_id, context);
            }
            return;
        }
        const auto first = std::ranges::find_if(ops, is_in_set_up);
        // The line of a lookup may go on to update what it has found.
        const auto fill = std::find_if(first, ops.end(), [&](const CapturedOp& op) {
            return has_allocation(op.launch.writes, change.to);
        });
        const auto end = change.kind == StateChanged::Kind::made_by_lookup && fill != ops.end()
                             ? std::next(fill)
                             : std::find_if_not(first, ops.end(), is_in_set_up);
        std::set<AllocationId> filled{change.to};
        for (auto op = first; op != end && change.kind == StateChanged::Kind::set_up; ++op) {
            std::ranges::transform(op->launch.writes, std::inserter(filled, filled.end()),
                                   &ByteRange::allocation);
        }
        for (const AllocationId allocation : first != ops.end() ? filled : std::set<AllocationId>()) {
            const Allocation* const memory = context.allocation(allocation);
            const bool lasts = memory != nullptr && !memory->is_freed &&
                               (change.kind == StateChanged::Kind::set_up || memory->made_in == change.graph);
            if (const CapturedOp* const update = lasts ? update_of(allocation, {end, ops.end()}) : nullptr) {
                return report_reset(
                    change,
                    change.kind != StateChanged::Kind::set_up ? change.name : context.tensor_text(allocation),
                    stack, update->stack, context);
            }
        }
    }

    void report_reset(const StateChanged& change, const std::string& name, StackId stack, StackId update,
                      EventContext& context) {
        const bool is_optimizers = change.kind == StateChanged::Kind::optimizer;
        Finding finding = finding_of(
            "state-reset",
            fmt::format("{} is first set up inside the capture, so setting it up is part of the graph. The "
                        "replay at {} resets it, and "
                        "loses what the one before had left in it.",
                        is_optimizers ? fmt::format("The optimizer's state ({})", name) : name,
                        context.place_text(context.graphs[change.graph].replay_stack)),
            is_optimizers ? "Run one step before the capture, on a side stream, so that the state exists."
                          : "Make it before the capture, or run the code once as a warm-up and then clear it "
                            "in place.");
        if (update != no_id) {
            finding.consequences.push_back(context.consequence(update, "it is updated here"));
        }
        report(std::move(finding), stack, change.graph, context);
    }

    void report(Finding finding, StackId stack, GraphId graph, EventContext& context) {
        if (reported_graphs_.emplace(graph, finding.rule).second &&
            reported_.insert(context.place(stack)).second) {
            finding.consequences.push_back(
                context.consequence(context.graphs[graph].replay_stack, "the graph is replayed here"));
            context.report(std::move(finding), stack, graph);
        }
    }

    std::map<GraphId, std::vector<std::pair<StateChanged, StackId>>> changes_;
    std::set<std::pair<GraphId, std::string>> reported_graphs_;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> captured_state_rule() {
    return std::make_unique<CapturedStateRule>();
}

}  // namespace graphstep
