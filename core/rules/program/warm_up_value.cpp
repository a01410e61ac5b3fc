// `warm-up-value`: the captured code computed a tensor in an earlier call and kept it, so that the graph only
// reads it. Then what it was computed from changes.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

constexpr std::size_t most_sources = 8;

class WarmUpValueRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* op = event.as<OpLaunch>();
            op != nullptr && op->graph == no_id && op->stream != no_id) {
            note_op(*op, event, context);
        } else if (const auto* free = event.as<Free>()) {
            computed_.erase(free->allocation);
        } else if (const auto* end = event.as<CaptureEnd>()) {
            find_kept_values(end->graph, context);
        } else if (const auto* replay = event.as<Replay>()) {
            std::erase_if(kept_[replay->graph],
                          [&](AllocationId kept) { return check(kept, replay->graph, context); });
        } else if (const auto* destroyed = event.as<GraphDestroy>()) {
            kept_.erase(destroyed->graph);
        }
    }

private:
    /// How an allocation got its values outside any graph.
    struct Computed {
        std::int64_t number = 0;
        StackId stack = no_id;
        OperatorId operator_id = no_id;
        /// The nearest of those that it comes from.
        std::vector<AllocationId> sources;
    };

    void note_op(const OpLaunch& op, const Event& event, const EventContext& context) {
        std::vector<AllocationId> sources;
        const auto add = [&](AllocationId source) {
            if (sources.size() < most_sources && context.is_on_device(source) &&
                std::ranges::count(sources, source) == 0) {
                sources.push_back(source);
            }
        };
        for (const ByteRange& read : op.reads) {
            add(read.allocation);
        }
        // Only what one function does counts as one computation. Its arguments may be reused for anything.
        for (auto read = op.reads.begin(); read != op.reads.end() && sources.size() < most_sources; ++read) {
            const auto earlier = computed_.find(read->allocation);
            if (earlier != computed_.end() && is_same_function(earlier->second.stack, event.stack, context)) {
                std::ranges::for_each(earlier->second.sources, add);
            }
        }
        for (const ByteRange& write : op.writes) {
            if (context.is_on_device(write.allocation)) {
                computed_[write.allocation] = {event.number, event.stack, op.operator_id, sources};
            }
        }
    }

    static bool is_same_function(StackId first, StackId second, const EventContext& context) {
        const Frame* const one = user_frame(context.names.symbols, first);
        const Frame* const other = user_frame(context.names.symbols, second);
        return one != nullptr && other != nullptr && one->function == other->function &&
               one->file == other->file;
    }

    void find_kept_values(GraphId id, EventContext& context) {
        const GraphState& graph = context.graphs[id];
        const Symbols& symbols = context.names.symbols;
        std::set<StackId> stacks;
        std::ranges::transform(graph.ops, std::inserter(stacks, stacks.end()), &CapturedOp::stack);
        // The lines that ran in the capture, and the functions that were called in it.
        std::set<Frame> lines;
        std::set<std::pair<std::string, std::string>> functions;
        for (const StackId stack : stacks) {
            for (Frame& frame : symbols.frames_of(stack)) {
                functions.emplace(frame.file, frame.function);
                lines.insert(std::move(frame));
            }
        }
        for (const Frame& frame : symbols.frames_of(graph.captured_at)) {
            functions.erase({frame.file, frame.function});
        }
        for (const auto& [allocation, access] : graph.inputs) {
            const auto computed = computed_.find(allocation);
            if (computed == computed_.end() || computed->second.sources.empty() ||
                graph.written.contains(allocation)) {
                continue;
            }
            // A function of the capture once led to a line that it no longer reaches.
            const std::vector<Frame> frames = symbols.frames_of(computed->second.stack);
            const auto is_captured_function = [&](const Frame& frame) {
                return !frame.library && functions.contains({frame.file, frame.function});
            };
            const bool was_skipped =
                std::any_of(std::ranges::find_if(frames, is_captured_function), frames.end(),
                            [&](const Frame& frame) { return !frame.library && !lines.contains(frame); });
            if (is_cached_cast(computed->second, access.stack, context) || was_skipped) {
                kept_[id].push_back(allocation);
            }
        }
    }

    /// Autocast casts a weight inside the very call that uses it.
    static bool is_cached_cast(const Computed& computed, StackId read_at, const EventContext& context) {
        const Symbols& symbols = context.names.symbols;
        return context.op_name(computed.operator_id) == "_to_copy" && computed.stack != no_id &&
               read_at != no_id &&
               symbols.frames[symbols.stacks[computed.stack].frame] ==
                   symbols.frames[symbols.stacks[read_at].frame];
    }

    /// Returns false if it must be looked at again before the next replay.
    bool check(AllocationId kept, GraphId id, EventContext& context) {
        const GraphState& graph = context.graphs[id];
        const auto found = computed_.find(kept);
        // A program that writes it again keeps it up to date itself.
        if (found == computed_.end() || found->second.number > graph.begin_number) {
            return true;
        }
        const Computed& computed = found->second;
        const auto changed = std::ranges::find_if(computed.sources, [&](AllocationId source) {
            const Allocation* const memory = context.allocation(source);
            return memory != nullptr && !memory->is_freed && memory->last_write.time > graph.begin_number;
        });
        if (changed == computed.sources.end()) {
            return false;
        }
        if (reported_.insert(context.place(computed.stack)).second) {
            report(kept, *changed, id, context);
        }
        return true;
    }

    void report(AllocationId kept, AllocationId source, GraphId id, EventContext& context) {
        const GraphState& graph = context.graphs[id];
        const Computed& computed = computed_.at(kept);
        const StackId read_at = graph.inputs.at(kept).stack;
        const auto write = computed_.find(source);
        const bool is_eager =
            write != computed_.end() && write->second.number == context.allocation(source)->last_write.time;
        const std::string change = is_eager ? "at " + context.place_text(write->second.stack) : "in a replay";
        Finding finding =
            is_cached_cast(computed, read_at, context)
                ? finding_of("warm-up-value",
                             fmt::format("Before the capture, autocast cached a copy of {} here, and the "
                                         "graph reads only that copy. "
                                         "The weight changes {}, but the replay at {} does not see it.",
                                         context.tensor_text(source), change,
                                         context.place_text(graph.replay_stack)),
                             "Give torch.autocast cache_enabled=False.")
                : finding_of("warm-up-value",
                             fmt::format(
                                 "Before the capture, {} was computed here from {}, and kept. The capture "
                                 "skipped this line. "
                                 "That source changes {}, but the replay at {} still uses the old result.",
                                 context.allocation(kept)->name.empty() ? "a tensor"
                                                                        : context.allocation(kept)->name,
                                 context.tensor_text(source), change, context.place_text(graph.replay_stack)),
                             "Drop the kept value before the capture, so that computing it is part of the "
                             "graph. Or compute it "
                             "again, in place, whenever its source changes.");
        if (is_eager) {
            finding.consequences.push_back(
                context.consequence(write->second.stack, "its source changes here"));
        }
        finding.consequences.push_back(context.consequence(read_at, "the graph reads it here"));
        context.report(std::move(finding), computed.stack, id);
    }

    std::unordered_map<AllocationId, Computed> computed_;
    std::map<GraphId, std::vector<AllocationId>> kept_;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> warm_up_value_rule() {
    return std::make_unique<WarmUpValueRule>();
}

}  // namespace graphstep
