// `warm-up-statistics`: a warm-up on a dummy batch has moved running statistics, and the program uses them
// before they are put back or have forgotten it.

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <unordered_set>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

/// With batch norm's default momentum, less than 1% of a batch is left after so many.
constexpr int updates_to_forget = 50;

bool is_running_average(const OpLaunch& op, const EventContext& context) {
    const std::string_view name = context.op_name(op.operator_id);
    return name.find("batch_norm") != std::string_view::npos || name == "lerp_" || name == "mul_" ||
           name.starts_with("_fused_moving_avg_obs");
}

class WarmUpStatisticsRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* op = event.as<OpLaunch>();
            op != nullptr && op->graph == no_id && op->stream != no_id) {
            note_op(*op, event, context);
        } else if (const auto* memory = event.as<Uninitialized>()) {
            constants_[memory->allocation] = {};
        } else if (const auto* free = event.as<Free>()) {
            constants_.erase(free->allocation);
            averaged_.erase(free->allocation);
            moved_.erase(free->allocation);
            fed_.erase(free->allocation);
        } else if (const auto* end = event.as<CaptureEnd>()) {
            find_moved(end->graph, context);
        } else if (const auto* replay = event.as<Replay>(); replay != nullptr && !moved_.empty()) {
            const GraphState& graph = context.graphs[replay->graph];
            for (auto& [allocation, moved] : moved_) {
                moved.updates += graph.written.contains(allocation) ? 1 : 0;
            }
            std::erase_if(moved_, [&](const auto& entry) {
                if (graph.inputs.contains(entry.first) &&
                    (!graph.written.contains(entry.first) || entry.second.is_used_by_graph)) {
                    return report(entry.first, entry.second, event.stack, context);
                }
                return entry.second.updates > updates_to_forget;
            });
        }
    }

private:
    /// A tensor that has only ever been filled with one number, or with none.
    struct Constant {
        std::int64_t first_read = -1;
    };
    struct Average {
        std::int64_t number;
        StackId stack;
    };
    struct Moved {
        GraphId graph;
        StackId stack;
        /// If set, it was a dummy batch only if the program fills one of these inputs later.
        std::vector<AllocationId> constant_inputs;
        bool is_used_by_graph;
        int updates = 0;
    };

    void note_op(const OpLaunch& op, const Event& event, EventContext& context) {
        for (const ByteRange& read : op.reads) {
            if (const auto constant = constants_.find(read.allocation);
                constant != constants_.end() && constant->second.first_read < 0) {
                constant->second.first_read = event.number;
            }
            const auto moved = moved_.find(read.allocation);
            if (moved != moved_.end() && !has_allocation(op.writes, read.allocation) &&
                !context.is_in_backward(event.stack) &&
                report(read.allocation, moved->second, event.stack, context)) {
                moved_.erase(moved);
            }
        }
        const std::string_view name = context.op_name(op.operator_id);
        const bool fills =
            op.reads.empty() &&
            (name.find("zero") != std::string_view::npos || name.find("ones") != std::string_view::npos ||
             name.find("full") != std::string_view::npos || name == "fill_");
        for (const ByteRange& write : op.writes) {
            constants_.erase(write.allocation);
            if (fills) {
                constants_[write.allocation] = {};
            }
            if (!has_allocation(op.reads, write.allocation)) {
                averaged_.erase(write.allocation);
                if (const Allocation* const memory = context.allocation(write.allocation);
                    !fills && memory != nullptr && !memory->users.empty()) {
                    fed_.insert(write.allocation);
                }
                moved_.erase(write.allocation);
            } else if (is_running_average(op, context) && !is_optimizers(event.stack, context)) {
                averaged_.insert_or_assign(write.allocation, Average{event.number, event.stack});
            }
        }
    }

    static bool is_optimizers(StackId stack, const EventContext& context) {
        return context.is_inside(stack, "step") || context.is_in_backward(stack);
    }

    /// By allocation, the constant inputs that its values come from in the graph.
    std::map<AllocationId, std::set<AllocationId>> constant_sources(const GraphState& graph) const {
        std::map<AllocationId, std::set<AllocationId>> sources;
        for (const auto& [allocation, access] : graph.inputs) {
            const auto constant = constants_.find(allocation);
            if (constant != constants_.end() && constant->second.first_read >= 0 &&
                !graph.written.contains(allocation)) {
                sources[allocation] = {allocation};
            }
        }
        for (auto op = graph.ops.begin(); op != graph.ops.end() && !sources.empty(); ++op) {
            std::set<AllocationId> merged;
            for (const ByteRange& read : op->launch.reads) {
                if (const auto found = sources.find(read.allocation);
                    found != sources.end() && merged.size() < 64) {
                    merged.insert(found->second.begin(), found->second.end());
                }
            }
            for (const ByteRange& write : merged.empty() ? std::span<const ByteRange>() : op->launch.writes) {
                sources[write.allocation] = merged;
            }
        }
        return sources;
    }

    void find_moved(GraphId id, EventContext& context) {
        const GraphState& graph = context.graphs[id];
        std::optional<std::map<AllocationId, std::set<AllocationId>>> sources;
        for (const auto& [allocation, access] : graph.inputs) {
            const auto average = averaged_.find(allocation);
            if (average == averaged_.end() || !graph.written.contains(allocation)) {
                continue;
            }
            const bool is_used = std::ranges::any_of(graph.ops, [&](const CapturedOp& op) {
                return has_allocation(op.launch.reads, allocation) && !context.is_in_backward(op.stack) &&
                       !has_allocation(op.launch.writes, allocation);
            });
            if (context.is_inside(average->second.stack, "make_graphed_callables")) {
                moved_.try_emplace(allocation, Moved{id, graph.captured_at, {}, is_used});
                continue;
            }
            sources = sources ? std::move(sources) : constant_sources(graph);
            Moved moved{id, average->second.stack, {}, is_used};
            std::ranges::copy_if((*sources)[allocation], std::back_inserter(moved.constant_inputs),
                                 [&](AllocationId input) {
                                     return constants_.at(input).first_read <= average->second.number;
                                 });
            if (!moved.constant_inputs.empty()) {
                moved_.try_emplace(allocation, std::move(moved));
            }
        }
    }

    /// Returns false if the batch is not yet known to have been a dummy.
    bool report(AllocationId statistic, const Moved& moved, StackId use, EventContext& context) {
        const bool is_by_callables = moved.constant_inputs.empty();
        const GraphState& graph = context.graphs[moved.graph];
        // Saving and putting back the statistics, or the next graph's warm-up, comes before any replay.
        if (graph.replays == 0 ||
            (!is_by_callables && std::ranges::none_of(moved.constant_inputs, [&](AllocationId input) {
                return fed_.contains(input);
            }))) {
            return false;
        }
        if (reported_.insert(context.place(graph.captured_at)).second) {
            Finding finding = finding_of(
                "warm-up-statistics",
                fmt::format(
                    "{} has moved {} toward {}. Nothing puts it back before it is used at {}.",
                    is_by_callables ? "The warm-up inside make_graphed_callables" : "This warm-up call",
                    context.tensor_text(statistic),
                    is_by_callables ? "the sample's statistics" : "those of a constant dummy batch",
                    context.place_text(use)),
                "Clone the module's buffers before the warm-up, and copy_ them back after the capture.");
            finding.consequences = {context.consequence(use, "it is used here")};
            context.report(std::move(finding), moved.stack, moved.graph);
        }
        return true;
    }

    std::unordered_map<AllocationId, Constant> constants_;
    /// The last update outside a graph of each tensor that may be a running average.
    std::unordered_map<AllocationId, Average> averaged_;
    std::map<AllocationId, Moved> moved_;
    /// The tensors of graphs that the program has filled with data, as it does a batch and not a bias.
    std::unordered_set<AllocationId> fed_;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> warm_up_statistics_rule() {
    return std::make_unique<WarmUpStatisticsRule>();
}

}  // namespace graphstep
