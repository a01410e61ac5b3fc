// `shared-pool`: a tensor is read after a replay has used its memory for something else.

#include <spdlog/fmt/fmt.h>

#include "core/rules/program/diagrams.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class SharedPoolRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* op = event.as<OpLaunch>(); op != nullptr && op->graph == no_id && !lost_.empty()) {
            for (const Access& access : context.accesses_of(*op, event.stack)) {
                access.writes ? note_write(access) : check_read({access, op->stream, event.number}, context);
            }
        } else if (const auto* replay = event.as<Replay>()) {
            see_replay(replay->graph, context);
        } else if (const auto* write = event.as<UnseenWrite>()) {
            lost_.erase(write->allocation);
        } else if (const auto* free = event.as<Free>()) {
            if (const Allocation* const memory = context.allocation(free->allocation);
                memory == nullptr || memory->users.empty()) {
                lost_.erase(free->allocation);
            }
        }
    }

private:
    struct Lost {
        Overwrite overwrite;
        Launched write;
    };

    void see_replay(GraphId id, EventContext& context) {
        const GraphState& graph = context.graphs[id];
        if (!lost_.empty()) {
            for (const auto& [allocation, access] : graph.inputs) {
                check_read({access, graph.replay_stream, graph.replay_number, id, graph.replay_stack},
                           context);
            }
            for (const Access& access : graph.accesses) {
                if (access.writes) {
                    note_write(access);
                }
            }
        }
        for (const auto& [allocation, overwrite] : graph.overwrites) {
            // One that holds no values yet has none to lose.
            const Allocation* const memory = context.allocation(allocation);
            if (memory != nullptr && memory->last_write.time >= 0) {
                lost_.try_emplace(allocation, overwrite,
                                  Launched{overwrite.access, graph.replay_stream, graph.replay_number, id,
                                           graph.replay_stack});
            }
        }
    }

    void note_write(const Access& access) { lost_.erase(access.range.allocation); }

    void check_read(const Launched& read, EventContext& context) {
        const Access& access = read.access;
        const GraphId reader = read.graph;
        const AllocationId id = access.range.allocation;
        const auto found = lost_.find(id);
        if (found == lost_.end() || !overlap(found->second.overwrite.access.range, access.range)) {
            return;
        }
        const auto [overwrite, write] = found->second;
        const GraphId writer = write.graph;
        const StackId replay_stack = write.replay_stack;
        const StackId read_at = reader != no_id ? read.replay_stack : access.stack;
        // A later graph's warm-up reads what earlier graphs have left, and drops its results.
        if (context.is_inside(read_at, "make_graphed_callables")) {
            return;
        }
        lost_.erase(found);
        if (!context.explained_memory.insert(id).second ||
            !reported_.insert(context.place(replay_stack)).second) {
            return;
        }
        const bool is_by_callables =
            context.is_inside(context.graphs[writer].captured_at, "make_graphed_callables");
        Finding finding = finding_of(
            "shared-pool",
            fmt::format("{} lies in a pool that this graph shares. This replay puts {} of {} at {} there, "
                        "and {} then reads that instead.",
                        context.tensor_text(id), overwrite.is_temporary ? "a temporary" : "the result",
                        context.op_name(overwrite.access.operator_id),
                        context.place_text(overwrite.access.stack),
                        (reader != no_id ? "the replay at " : "") + context.place_text(read_at)),
            is_by_callables ? "List the callables in the order in which they are called, and run each "
                              "backward pass once, before "
                              "the next forward pass. Or give each to make_graphed_callables on its own."
                            : "Replay the graphs in the order of their capture, or clone the tensor before "
                              "this replay, or give "
                              "each graph a pool of its own by leaving out pool=.");
        if (const Allocation* const memory = context.allocation(id)) {
            finding.consequences.push_back(context.consequence(memory->made_at, "the tensor is made here"));
            finding.diagram = ownership_diagram(
                *memory, {drawn_access(write, *memory, context), drawn_access(read, *memory, context)},
                context);
        }
        finding.consequences.push_back(
            context.consequence(overwrite.access.stack, "the graph writes its memory here"));
        finding.consequences.push_back(context.consequence(read_at, "it is read here"));
        context.report(std::move(finding), replay_stack, writer);
    }

    std::unordered_map<AllocationId, Lost> lost_;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> shared_pool_rule() {
    return std::make_unique<SharedPoolRule>();
}

}  // namespace graphstep
