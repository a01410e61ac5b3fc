// `dead-input`: a graph is replayed after a tensor that it reads was freed, or after the variable that held
// the tensor was bound to another.

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/rules/program/diagrams.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class DeadInputRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* end = event.as<CaptureEnd>()) {
            note_graph(*end, context);
            note_inputs_of_custom_ops(*end, context);
        } else if (const auto* free = event.as<Free>()) {
            note_free(free->allocation, event.stack);
        } else if (const auto* variable = event.as<VariableRebound>()) {
            note_rebinding(*variable, event.stack, context);
        } else if (const auto* destroyed = event.as<GraphDestroy>()) {
            pool_inputs_.erase(destroyed->graph);
            destroyed_at_[destroyed->graph] = event.stack;
        } else if (const auto* change = event.as<StateChanged>();
                   change != nullptr && change->kind == StateChanged::Kind::rebound) {
            rebound_in_capture_[change->from] = event.stack;
        } else if (const auto* replay = event.as<Replay>()) {
            find_released_inputs(replay->graph, context);
            for (LostInput& input : std::exchange(lost_[replay->graph], {})) {
                if (const auto rebound = rebound_in_capture_.extract(input.memory.allocation)) {
                    input.lost_at = rebound.mapped();
                    input.is_lost_in_capture = true;
                }
                report(input, replay->graph, event.stack, context);
            }
        }
    }

private:
    /// What graphs have to do with one allocation.
    struct Uses {
        /// The graphs for which it could yet become a dead input.
        std::map<GraphId, GraphMemory> readers;
        bool is_read = false;
        bool is_filled = false;
        /// Memory in a graph's pool stays reserved when its tensor is freed.
        bool is_in_pool = false;
    };
    struct LostInput {
        GraphMemory memory;
        StackId lost_at;
        bool is_freed;
        bool is_lost_in_capture = false;
    };

    void note_graph(const CaptureEnd& end, EventContext& context) {
        for (const GraphMemory& memory : end.memory) {
            if (memory.allocation == 0) {
                continue;
            }
            const Allocation* const known = context.allocation(memory.allocation);
            // The pinned tensors are listed whether or not this graph copies them.
            if (known != nullptr && known->block.stream == no_id &&
                context.graphs[end.graph].capture_stream != no_id && !known->users.contains(end.graph)) {
                continue;
            }
            Uses& uses = uses_[memory.allocation];
            uses.is_in_pool |= known != nullptr && known->made_in != no_id;
            if (memory.is_input && !uses.is_in_pool) {
                uses.readers.emplace(end.graph, memory);
            }
            if (memory.is_input && known != nullptr && known->made_in != no_id) {
                pool_inputs_[end.graph].push_back(memory);
            }
            uses.is_read |= memory.is_input;
            uses.is_filled |=
                memory.is_output && !context.graphs[end.graph].inputs.contains(memory.allocation);
            uses.is_in_pool |= memory.is_output && !uses.is_read;
        }
    }

    /// The capture lists only such an op's arguments, but the log has all that its kernel reads.
    void note_inputs_of_custom_ops(const CaptureEnd& end, EventContext& context) {
        std::set<AllocationId> listed;
        for (const GraphMemory& memory : end.memory) {
            listed.insert(memory.allocation);
        }
        for (const auto& [id, access] : context.graphs[end.graph].inputs) {
            const Allocation* const known = context.allocation(id);
            if (!end.file.empty() && !listed.contains(id) && known != nullptr && !known->is_freed &&
                known->block.stream != no_id && known->block.pool == 0) {
                uses_[id].is_read = true;
                uses_[id].readers.emplace(end.graph, GraphMemory{id, known->name, no_id, access.stack, true});
            }
        }
    }

    void note_free(AllocationId allocation, StackId stack) {
        if (const auto freed = uses_.extract(allocation)) {
            for (const auto& [graph, memory] : freed.mapped().readers) {
                lost_[graph].push_back({memory, stack, true});
            }
        }
    }

    /// A pool gives its free memory back once the last of its graphs is gone.
    void find_released_inputs(GraphId reader, EventContext& context) {
        std::erase_if(pool_inputs_[reader], [&](const GraphMemory& input) {
            const Allocation* const memory = context.allocation(input.allocation);
            const auto is_in_pool = [&](const auto& graph) {
                return graph.second.pool_writes.contains(memory->block.pool);
            };
            if (memory == nullptr || !memory->is_freed || !destroyed_at_.contains(memory->made_in)) {
                return false;
            }
            if (std::ranges::none_of(context.graphs, is_in_pool)) {
                lost_[reader].push_back({input, destroyed_at_[memory->made_in], true});
            }
            return true;
        });
    }

    void note_rebinding(const VariableRebound& variable, StackId stack, EventContext& context) {
        const auto from = uses_.find(variable.from);
        if (from == uses_.end()) {
            // graphstep holds a capture's inputs until it has saved them, so the free of one that the
            // captured code let go of has no useful stack.
            for (LostInput& input : lost_[variable.graph]) {
                input.lost_at =
                    variable.to == 0 && input.memory.allocation == variable.from ? stack : input.lost_at;
            }
            return;
        }
        // The name may only have been used again, as by a loop that captures a graph for each size.
        const auto to = uses_.find(variable.to);
        const GraphState& graph = context.graphs[variable.graph];
        const Allocation* const earlier = context.allocation(variable.from);
        const bool was_written = earlier != nullptr &&
                                 earlier->last_write.time > std::max(graph.begin_number, graph.replay_number);
        if (was_written || variable.is_captured_view || !variable.is_alike ||
            (to != from && to != uses_.end() && to->second.is_read)) {
            return;
        }
        // The graph that filled this input has been captured again, and now fills another tensor.
        if (earlier != nullptr && destroyed_at_.contains(earlier->made_in) && to != uses_.end() &&
            to->second.is_filled) {
            const std::vector<GraphMemory>& inputs = pool_inputs_[variable.graph];
            if (const auto input = std::ranges::find(inputs, variable.from, &GraphMemory::allocation);
                input != inputs.end()) {
                lost_[variable.graph].push_back({*input, stack, false});
                lost_[variable.graph].back().memory.name = variable.name;
            }
        }
        if (from->second.is_filled) {
            return;
        }
        if (auto reader = from->second.readers.extract(variable.graph)) {
            reader.mapped().name = variable.name;
            lost_[variable.graph].push_back({reader.mapped(), stack, false});
        }
    }

    static bool is_autocast_exit(StackId stack, const EventContext& context) {
        return std::ranges::any_of(context.names.symbols.frames_of(stack), [](const Frame& frame) {
            return frame.function == "__exit__" && frame.file.ends_with("/autocast_mode.py");
        });
    }

    void report(const LostInput& input, GraphId graph, StackId replay, EventContext& context) {
        // Deleting a model frees all its weights on one line.
        if (!context.explained_memory.insert(input.memory.allocation).second ||
            !reported_
                 .insert(context.place(input.is_lost_in_capture ? context.graphs[graph].captured_at
                                                                : input.lost_at))
                 .second) {
            return;
        }
        Finding finding = finding_of(
            "dead-input",
            fmt::format("{} {} at {}, but the replay at {} still reads {}.",
                        input.memory.name.empty() ? "A tensor" : input.memory.name,
                        input.is_freed ? "is freed" : "is bound to another tensor",
                        context.place_text(input.lost_at), context.place_text(replay),
                        input.is_freed ? "its old memory, which may be given to any other tensor"
                                       : "the one that it captured"),
            "Keep the captured tensor for as long as the graph, and give it new values with copy_.");
        if (input.is_lost_in_capture) {
            finding.message = fmt::format(
                "The captured code reads {}, and then puts a new tensor in its place, which frees the old "
                "one. "
                "The replay at {} still reads the old memory, and never the new tensor.",
                input.memory.name.empty() ? "a tensor" : input.memory.name, context.place_text(replay));
            finding.fix =
                "Update it in place with copy_. A cache that grows needs its full size from the start, and "
                "index_copy_.";
        } else if (input.is_freed && is_autocast_exit(input.lost_at, context)) {
            finding.message = fmt::format(
                "The graph reads a copy of a weight from autocast's cache, which was filled before the "
                "capture. Leaving "
                "autocast at {} frees that copy. The replay at {} reads its old memory, and never the "
                "weight.",
                context.place_text(input.lost_at), context.place_text(replay));
            finding.fix = "Give torch.autocast cache_enabled=False.";
        }
        finding.op = input.memory.op;
        const GraphState& state = context.graphs[graph];
        const auto read = state.inputs.find(input.memory.allocation);
        if (const Allocation* const memory = context.allocation(input.memory.allocation);
            input.is_freed && memory != nullptr) {
            const Launched reader{
                read != state.inputs.end() ? read->second : Access{{.bytes = memory->block.bytes}},
                state.replay_stream, state.replay_number, graph, replay};
            finding.diagram = ownership_diagram(*memory, {drawn_access(reader, *memory, context)}, context);
        }
        finding.consequences = {context.consequence(input.memory.stack, "the graph reads it here"),
                                context.consequence(replay, "the graph is replayed here")};
        context.report(std::move(finding), input.lost_at == no_id ? replay : input.lost_at, graph);
    }

    std::unordered_map<AllocationId, Uses> uses_;
    /// Since each graph's last replay.
    std::map<GraphId, std::vector<LostInput>> lost_;
    std::unordered_map<AllocationId, StackId> rebound_in_capture_;
    /// By graph, its inputs that another graph has made.
    std::map<GraphId, std::vector<GraphMemory>> pool_inputs_;
    std::map<GraphId, StackId> destroyed_at_;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> dead_input_rule() {
    return std::make_unique<DeadInputRule>();
}

}  // namespace graphstep
