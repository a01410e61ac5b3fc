// Two accesses to the same bytes, one of them a write, that no wait puts in order: `stream-race`,
// `host-race`, `reused-block`, and `shared-pool` for replays that may run at the same time.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/rules/program/diagrams.h"
#include "core/rules/registry.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

constexpr const char* shared_pool_fix =
    "Give each graph a pool of its own by leaving out pool=, or replay them on one stream.";

/// Where the program launches it.
StackId launch_stack(const Launched& launched) {
    return launched.graph != no_id ? launched.replay_stack : launched.access.stack;
}

/// "read by add at train.py:3 on stream 1"
std::string access_text(const Launched& launched, const EventContext& context) {
    return fmt::format(
        "{} by {} at {}{} on {}", launched.access.writes ? "written" : "read",
        context.op_name(launched.access.operator_id), context.place_text(launched.access.stack),
        launched.graph != no_id ? " in the replay at " + context.place_text(launched.replay_stack) : "",
        context.stream_text(launched.stream));
}

Finding host_race(const Launched& earlier, const Launched& later, const EventContext& context) {
    return finding_of(
        "host-race",
        fmt::format(
            "{} is {}. The host {} without having waited for that stream, so {}.",
            context.tensor_text(later.access.range.allocation), access_text(earlier, context),
            context.op_name(later.access.operator_id) == numpy_write_operator
                ? "changes it through NumPy before this line,"
            : later.access.writes ? "writes it here"
                                  : "reads it here",
            earlier.access.writes ? "the values may not have arrived" : "the copy may take the new values"),
        fmt::format("After {}, record a torch.cuda.Event on that stream, and call its synchronize() before "
                    "this line.{}",
                    context.place_text(launch_stack(earlier)),
                    earlier.graph != no_id
                        ? " A replay runs on the current stream, not on the one that it was captured on."
                        : ""));
}

Finding stream_race(const Launched& earlier, const Launched& later, const EventContext& context) {
    const std::string tensor = context.tensor_text(later.access.range.allocation);
    const std::string order = fmt::format("{} is {}, and {}, but neither stream waits for the other.", tensor,
                                          access_text(earlier, context), access_text(later, context));
    const std::string wait =
        fmt::format("Before {}, make its stream wait for the other: current.wait_stream(other).",
                    context.place_text(launch_stack(later)));
    if (earlier.is_overwrite || later.is_overwrite) {
        return finding_of("shared-pool",
                          order + " The graph writes those bytes because it shares their pool.",
                          wait + " Or give that graph a pool of its own.");
    }
    Finding finding = finding_of(
        "stream-race", order,
        (earlier.graph == no_id &&
                 is_asynchronous_collective(context.names.symbols.operators[earlier.access.operator_id])
             ? fmt::format(
                   "An asynchronous collective runs on a stream of its own. Before {}, call wait() on the "
                   "work or the future that it gives.",
                   context.place_text(launch_stack(later)))
             : wait) +
            " If the two are meant to overlap, write to another tensor.");
    if (earlier.access.is_selected || later.access.is_selected) {
        finding.severity = Severity::warning;
        finding.message += " They race unless their indexes select different elements.";
    }
    return finding;
}

Finding reused_block(const Conflict& conflict, const Launched& later, const EventContext& context) {
    const FreedBlock& freed = *conflict.freed;
    const std::string name = !freed.memory.name.empty()
                                 ? freed.memory.name
                                 : "the tensor made at " + context.place_text(freed.memory.made_at);
    Finding finding = finding_of(
        "reused-block",
        fmt::format("{} is {}, and freed at {}. The allocator {} its memory to a tensor that is {}, which "
                    "does not wait for that.",
                    name, access_text(conflict.earlier, context), context.place_text(freed.freed_at),
                    conflict.is_only_possible ? "may give" : "gives", access_text(later, context)),
        conflict.earlier.stream != freed.memory.block.stream
            ? fmt::format("At {}, call record_stream(torch.cuda.current_stream()) on the tensor. Or keep it "
                          "until the stream "
                          "that made it has waited for that one.",
                          context.place_text(launch_stack(conflict.earlier)))
            : fmt::format("Before {}, make its stream wait for the one on which the new tensor was made: "
                          "current.wait_stream(other).",
                          context.place_text(launch_stack(later))));
    finding.severity = conflict.is_only_possible ? Severity::warning : finding.severity;
    finding.consequences = {context.consequence(freed.freed_at, "it is freed here")};
    return finding;
}

std::optional<FindingDiagram> race_diagram(const Conflict& conflict, const Launched& later,
                                           const EventContext& context) {
    const Allocation* const memory = context.allocation(later.access.range.allocation);
    if (memory == nullptr) {
        return std::nullopt;
    }
    const Allocation& first = conflict.freed ? conflict.freed->memory : *memory;
    const std::vector accesses{drawn_access(conflict.earlier, first, context),
                               drawn_access(later, *memory, context)};
    FindingDiagram diagram{accesses};
    if (conflict.freed && !conflict.is_only_possible) {
        diagram.owners = ownership_diagram(first, {}, context).owners;
    }
    diagram.lacks_wait = true;
    return diagram;
}

class RacesRule : public EventRule {
public:
    void forget_reported_lines() override {
        reported_.clear();
        reported_waits_.clear();
    }
    void see(const Event& event, EventContext& context) override {
        if (const auto* op = event.as<OpLaunch>()) {
            see_op(*op, event, context);
        } else if (const auto* replay = event.as<Replay>(); replay != nullptr && replay->stream != no_id) {
            see_replay(*replay, event, context);
        } else if (const auto* block = event.as<Allocate>()) {
            const GraphId graph = context.allocation(block->allocation)->made_in;
            pending_[graph].allocate(*block, context.order.clocks(graph));
        } else if (const auto* record = event.as<RecordStream>()) {
            for (auto& [graph, pending] : pending_) {
                pending.record_stream(*record);
            }
        } else if (const auto* free = event.as<Free>()) {
            if (const Allocation* const memory = context.allocation(free->allocation)) {
                for (auto& [graph, pending] : pending_) {
                    pending.free(*memory, event.stack, context.order.clocks(graph));
                }
            }
        } else if (const auto* end = event.as<CaptureEnd>(); end != nullptr && end->graph != no_id) {
            pending_.erase(end->graph);
            for (auto& [finding, stack] : std::exchange(in_capture_[end->graph], {})) {
                if (end->error.empty()) {
                    context.report(std::move(finding), stack, end->graph);
                }
            }
        }
    }

private:
    /// Autograd calls `record_stream` itself on the gradients that it hands from one stream to another.
    static bool is_handed_over(const Access& access, StreamId stream, const EventContext& context) {
        const Allocation* const memory = context.allocation(access.range.allocation);
        return memory != nullptr && memory->block.stream != stream && context.is_in_backward(access.stack) &&
               (context.is_in_backward(memory->made_at) || context.is_inside(memory->made_at, "_make_grads"));
    }

    void see_op(const OpLaunch& op, const Event& event, EventContext& context) {
        const std::vector<Access> accesses = context.accesses_of(op, event.stack);
        for (const Access& access : accesses) {
            if (op.stream != no_id && is_handed_over(access, op.stream, context)) {
                pending_[op.graph].record_stream({access.range.allocation, op.stream});
            }
            check({access, op.stream, event.number}, op.graph, context);
        }
        // What the host does has ended before anything later is launched.
        for (const Access& access : op.stream != no_id ? std::span(accesses) : std::span<const Access>()) {
            pending_[op.graph].add({access, op.stream, event.number}, context.order.clocks(op.graph));
        }
    }

    void see_replay(const Replay& replay, const Event& event, EventContext& context) {
        const GraphState& graph = context.graphs[replay.graph];
        check_pool_sharers(replay, event, context);
        const auto launch = [&](const Access& access, bool is_overwrite) {
            const Allocation* const memory = context.allocation(access.range.allocation);
            // A freed input is another rule's, but memory in a pool outlasts its tensor.
            if (memory != nullptr && (!memory->is_freed || memory->block.pool != 0)) {
                const Launched launched{access,       replay.stream, event.number,
                                        replay.graph, event.stack,   is_overwrite};
                check(launched, no_id, context);
                pending_[no_id].add(launched, context.order.clocks(no_id));
            }
        };
        for (const Access& access : graph.accesses) {
            launch(access, false);
        }
        for (const auto& [id, overwrite] : graph.overwrites) {
            launch(overwrite.access, true);
        }
    }

    void check_pool_sharers(const Replay& replay, const Event& event, EventContext& context) {
        const GraphState& graph = context.graphs[replay.graph];
        for (const auto& [pool, written] : graph.pool_writes) {
            std::set<GraphId>& running = replayed_in_pool_[pool];
            std::erase_if(running, [&](GraphId id) {
                const GraphState& other = context.graphs[id];
                return context.order.clocks(no_id).is_before(other.replay_stream, other.replay_number, no_id);
            });
            for (const GraphId id : running) {
                GraphState& other = context.graphs[id];
                if (!pending_[no_id].is_before(other.replay_stream, other.replay_number, replay.stream,
                                               context.order.clocks(no_id)) &&
                    written.overlaps(other.pool_writes[pool])) {
                    pending_[no_id].assume_wait(replay.stream, other.replay_stream, event.number);
                    report_concurrent(replay.graph, id, context);
                }
            }
            running.insert(replay.graph);
        }
    }

    void report_concurrent(GraphId later, GraphId earlier, EventContext& context) {
        const GraphState& graph = context.graphs[later];
        const GraphState& other = context.graphs[earlier];
        context.explained_memory.insert(graph.written.begin(), graph.written.end());
        context.explained_memory.insert(other.written.begin(), other.written.end());
        if (!is_news(graph.replay_stack, other.replay_stack, context)) {
            return;
        }
        Finding finding = finding_of(
            "shared-pool",
            fmt::format("This replay on {} may run at the same time as the one at {} on {}. The two graphs "
                        "share a pool, "
                        "and write the same memory in it.",
                        context.stream_text(graph.replay_stream), context.place_text(other.replay_stack),
                        context.stream_text(other.replay_stream)),
            shared_pool_fix);
        finding.consequences = {context.consequence(graph.captured_at, "this graph is captured here"),
                                context.consequence(other.captured_at, "the other is captured here")};
        const auto replay_of = [&](const GraphState& replayed) {
            return MemoryAccess{.op = "replay",
                                .writes = true,
                                .stream = context.stream_text(replayed.replay_stream),
                                .time = replayed.replay_number,
                                .place = context.place(replayed.replay_stack)};
        };
        finding.diagram = {.accesses = {replay_of(other), replay_of(graph)}, .lacks_wait = true};
        context.report(std::move(finding), graph.replay_stack, later);
    }

    bool is_news(StackId first, StackId second, const EventContext& context) {
        const Frame one = context.place(first);
        const Frame other = context.place(second);
        return reported_.emplace(std::min(one, other), std::max(one, other)).second;
    }

    void check(const Launched& later, GraphId capture, EventContext& context) {
        PendingAccesses& pending = pending_[capture];
        const std::optional<Conflict> conflict = pending.conflict_with(later, context.order.clocks(capture));
        if (!conflict) {
            return;
        }
        const Launched& earlier = conflict->earlier;
        Finding finding = conflict->freed         ? reused_block(*conflict, later, context)
                          : later.stream == no_id ? host_race(earlier, later, context)
                                                  : stream_race(earlier, later, context);
        const bool is_certain = finding.severity == Severity::error;
        if (is_certain) {
            pending.assume_wait(later.stream, earlier.stream, later.time);
        }
        // A warm-up and its capture have the same missing wait, between other streams.
        const AllocationId allocation = later.access.range.allocation;
        if (context.explained_memory.contains(allocation) ||
            !reported_waits_
                 .emplace(finding.rule, is_certain,
                          context.place(launch_stack(conflict->freed ? earlier : later)))
                 .second ||
            (is_certain && !is_news(launch_stack(earlier), launch_stack(later), context))) {
            return;
        }
        finding.diagram = race_diagram(*conflict, later, context);
        const Launched& other =
            conflict->freed && earlier.stream != conflict->freed->memory.block.stream ? later : earlier;
        const Launched& blamed = &other == &later ? earlier : later;
        finding.consequences.push_back(
            context.consequence(launch_stack(other), "the other access is launched here"));
        for (const Launched* launched : {&blamed, &other}) {
            if (launched->graph != no_id) {
                finding.consequences.push_back(context.consequence(
                    launched->access.stack,
                    launched->access.writes ? "the graph writes it here" : "the graph reads it here"));
            }
        }
        if (capture != no_id) {
            in_capture_[capture].emplace_back(std::move(finding), launch_stack(blamed));
        } else {
            context.report(std::move(finding), launch_stack(blamed),
                           later.graph != no_id ? later.graph : earlier.graph);
        }
    }

    /// By open capture, and under `no_id` for the work that runs.
    std::map<GraphId, PendingAccesses> pending_;
    /// These count only if the capture succeeds.
    std::map<GraphId, std::vector<std::pair<Finding, StackId>>> in_capture_;
    std::map<int, std::set<GraphId>> replayed_in_pool_;
    std::set<std::pair<Frame, Frame>> reported_;
    std::set<std::tuple<std::string, bool, Frame>> reported_waits_;
};

}  // namespace

std::unique_ptr<EventRule> races_rule() {
    return std::make_unique<RacesRule>();
}

}  // namespace graphstep
