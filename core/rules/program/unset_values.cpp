// Values that the program never set, or set for an earlier batch, and that reach a result by way of a graph:
// `uninitialized-value`, `unreplayed-output` and `stale-padding`.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/rules/program/event_rule.h"
#include "core/rules/program/unset_bytes.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

std::string use_text(const UnsetUse& use, const EventContext& context) {
    const std::string spread = use.values.spread_at != no_id
                                   ? fmt::format("are mixed into the other values at {}, and ",
                                                 context.place_text(use.values.spread_at))
                                   : "";
    const std::string op =
        fmt::format("{} at {}", context.op_name(use.operator_id), context.place_text(use.stack));
    return spread + (use.kind == UnsetUse::Kind::index ? "are used as indexes by " + op
                     : use.kind == UnsetUse::Kind::state
                         ? "are written into state by " + op
                         : "reach the result that is read at " + context.place_text(use.stack));
}

Finding finding_for(const UnsetUse& use, EventContext& context) {
    const UnsetSource& source = use.values.source;
    const Allocation* const memory = context.allocation(source.allocation);
    const std::string name = memory != nullptr ? memory->name : "";
    if (source.kind == UnsetSource::Kind::stale) {
        return finding_of(
            "stale-padding",
            fmt::format(
                "This fills less of {} than was filled for an earlier replay. The rest still holds that "
                "batch's values, which {}.",
                context.tensor_text(source.allocation), use_text(use, context)),
            "Before each replay, fill the rest with values that do no harm, such as zeros or a spare slot, "
            "or "
            "mask it out in the graph.");
    }
    if (source.kind == UnsetSource::Kind::unreplayed) {
        return finding_of(
            "unreplayed-output",
            fmt::format("This uses {}, an output of {}, before that graph has been replayed. A capture runs "
                        "nothing, so its values were never set. They {}.",
                        name.empty() ? "the tensor made at " + context.place_text(source.stack) : name,
                        context.graph_text(source.graph), use_text(use, context)),
            "Replay the graph once after capturing it, before its outputs are used.");
    }
    Finding finding = finding_of(
        "uninitialized-value",
        fmt::format("{} is made here without values, and not all of it is filled. The unset values {}.",
                    name.empty() ? "a tensor" : name, use_text(use, context)),
        "Make it with torch.zeros, or fill all of it, or slice the unfilled part away before it is used.");
    if (!context.graphs[use.values.graph].is_emulated) {
        finding.severity = Severity::warning;
        finding.message +=
            " That is so unless an extension's kernel has filled it, which graphstep cannot see.";
    }
    return finding;
}

class UnsetValuesRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* op = event.as<OpLaunch>(); op != nullptr && op->graph == no_id) {
            see_op(*op, event, context);
        } else if (const auto* memory = event.as<Uninitialized>()) {
            note_uninitialized(*memory, event, context);
        } else if (const auto* write = event.as<UnseenWrite>()) {
            unset_.by_allocation.erase(write->allocation);
            batches_.erase(write->allocation);
            if (const Allocation* const known = context.allocation(write->allocation)) {
                for (auto& [graph, followed] : graphs_) {
                    if (context.graphs[graph].is_open) {
                        followed.written_unseen.insert(known->block.allocation);
                    }
                }
            }
        } else if (const auto* begin = event.as<CaptureBegin>()) {
            graphs_[begin->graph] = {};
        } else if (const auto* end = event.as<CaptureEnd>()) {
            note_outputs(end->graph, context);
        } else if (const auto* replay = event.as<Replay>()) {
            last_replay_ = event.number;
            see_replay(replay->graph, context);
        } else if (const auto* free = event.as<Free>()) {
            if (const Allocation* const known = context.allocation(free->allocation);
                known == nullptr || known->users.empty()) {
                unset_.by_allocation.erase(free->allocation);
            }
            batches_.erase(free->allocation);
        } else if (const auto* destroyed = event.as<GraphDestroy>()) {
            graphs_.erase(destroyed->graph);
        } else if (const auto* gap = event.as<Gap>();
                   gap != nullptr && gap->cause == Gap::Cause::unsupported) {
            // What could not be run or seen may have filled anything.
            unset_.by_allocation.clear();
        }
    }

private:
    using UnsetList = std::vector<std::pair<AllocationId, Unset>>;
    struct FollowedGraph {
        /// What the capture made with `torch.empty`.
        UnsetList made_empty;
        std::set<AllocationId> written_unseen;
        /// What the memory that outlasts it held before its last replay, and after.
        std::optional<std::pair<UnsetList, UnsetList>> last;
        std::set<AllocationId> lasting;
    };
    /// The last copy into a graph's input, and the bytes of it that have not been written since.
    struct Batch {
        ByteRange range;
        ByteSet left;
        std::int64_t number;
    };

    void note_uninitialized(const Uninitialized& memory, const Event& event, const EventContext& context) {
        if (!context.is_on_device(memory.allocation)) {
            return;
        }
        Unset unset{{UnsetSource::Kind::uninitialized, memory.allocation, event.stack}};
        unset.bytes.add(Span{0, memory.bytes});
        if (const GraphId graph = context.allocation(memory.allocation)->made_in; graph != no_id) {
            graphs_[graph].made_empty.emplace_back(memory.allocation, std::move(unset));
        } else {
            unset_.by_allocation.insert_or_assign(memory.allocation, std::move(unset));
        }
    }

    void note_outputs(GraphId id, EventContext& context) {
        FollowedGraph& followed = graphs_[id];
        for (const Access& access : context.graphs[id].accesses) {
            const AllocationId allocation = access.range.allocation;
            const Allocation* const memory = context.allocation(allocation);
            followed.lasting.insert(allocation);
            if (access.writes && memory != nullptr && memory->made_in == id) {
                Unset& unset = unset_.by_allocation[allocation];
                unset.source = {UnsetSource::Kind::unreplayed, allocation, memory->made_at, id};
                unset.graph = id;
                unset.bytes.add(access.range);
            }
        }
        std::erase_if(followed.made_empty,
                      [&](const auto& entry) { return followed.written_unseen.contains(entry.first); });
    }

    void see_op(const OpLaunch& op, const Event& event, EventContext& context) {
        if (!unset_.by_allocation.empty()) {
            report(unset_.run(op, event.stack, no_id, context), context);
        }
        for (const ByteRange& range : op.writes) {
            const Allocation* const memory = context.allocation(range.allocation);
            if (memory != nullptr && !memory->users.empty() && memory->block.stream != no_id) {
                const bool is_batch = !op.reads.empty() && !has_allocation(op.reads, range.allocation);
                note_input_write(range, is_batch, event, context);
            }
        }
    }

    void note_input_write(const ByteRange& range, bool is_batch, const Event& event, EventContext& context) {
        if (const auto earlier = batches_.find(range.allocation); earlier != batches_.end()) {
            Batch& batch = earlier->second;
            batch.left.remove(range);
            const bool is_next = is_batch && batch.range.offset == range.offset &&
                                 batch.range.sizes.size() == range.sizes.size();
            if (is_next && batch.number < last_replay_ && !batch.left.empty() &&
                is_only_read(range.allocation, context)) {
                Unset& unset = unset_.by_allocation[range.allocation];
                if (unset.source.kind != UnsetSource::Kind::stale) {
                    unset = {};
                }
                unset.source = {UnsetSource::Kind::stale, range.allocation, event.stack};
                unset.bytes.add(batch.left);
            }
            if (!is_next && !batch.left.empty()) {
                return;
            }
            batches_.erase(earlier);
        }
        if (is_batch) {
            batches_.try_emplace(range.allocation, range, ByteSet(), event.number)
                .first->second.left.add(range);
        }
    }

    static bool is_only_read(AllocationId allocation, EventContext& context) {
        return std::ranges::none_of(context.allocation(allocation)->users, [&](GraphId user) {
            return context.graphs[user].written.contains(allocation);
        });
    }

    UnsetList take_unset(const std::set<AllocationId>& allocations) {
        UnsetList list;
        for (auto id = allocations.begin(); id != allocations.end() && !unset_.by_allocation.empty(); ++id) {
            if (auto found = unset_.by_allocation.extract(*id)) {
                list.emplace_back(*id, std::move(found.mapped()));
            }
        }
        return list;
    }

    void see_replay(GraphId id, EventContext& context) {
        FollowedGraph& followed = graphs_[id];
        UnsetList before = take_unset(followed.lasting);
        std::erase_if(before, [&](const auto& entry) {
            const UnsetSource& source = entry.second.source;
            return followed.written_unseen.contains(entry.first) ||
                   (source.graph == id && source.allocation == entry.first);
        });
        // Most replays begin as the last one did, so the ops need not be followed again.
        if (!followed.last || followed.last->first != before) {
            UnsetBytes inside;
            inside.by_allocation.insert(before.begin(), before.end());
            inside.by_allocation.insert(followed.made_empty.begin(), followed.made_empty.end());
            for (const CapturedOp& op : context.graphs[id].ops) {
                if (!inside.by_allocation.empty()) {
                    report(inside.run(op.launch, op.stack, id, context), context);
                }
            }
            UnsetList after;
            for (auto& [allocation, unset] : inside.by_allocation) {
                if (followed.lasting.contains(allocation)) {
                    const Allocation* const memory = context.allocation(allocation);
                    unset.graph = memory != nullptr && memory->made_in == id ? id : unset.graph;
                    after.emplace_back(allocation, std::move(unset));
                }
            }
            followed.last.emplace(std::move(before), std::move(after));
        }
        unset_.by_allocation.insert(followed.last->second.begin(), followed.last->second.end());
    }

    void report(const std::optional<UnsetUse>& use, EventContext& context) {
        if (!use || use->values.graph == no_id) {
            return;
        }
        const Unset& values = use->values;
        const UnsetSource& source = values.source;
        const bool is_unreplayed = source.kind == UnsetSource::Kind::unreplayed;
        // A test may show in this way that a capture has run nothing.
        if (is_unreplayed && context.is_inside(use->stack, "assertNotEqual")) {
            return;
        }
        const StackId place = is_unreplayed ? values.first_read : source.stack;
        if (context.explained_memory.contains(source.allocation) ||
            context.explained_graphs.contains(values.graph) ||
            !reported_.insert(context.place(is_unreplayed ? context.graphs[source.graph].captured_at : place))
                 .second) {
            return;
        }
        Finding finding = finding_for(*use, context);
        if (is_unreplayed) {
            finding.consequences.push_back(context.consequence(source.stack, "the capture makes it here"));
        }
        if (values.spread_at != no_id) {
            finding.consequences.push_back(
                context.consequence(values.spread_at, "they are mixed into the other values here"));
        }
        finding.consequences.push_back(context.consequence(use->stack, "they are used here"));
        context.report(std::move(finding), place, is_unreplayed ? source.graph : values.graph);
    }

    UnsetBytes unset_;
    std::map<GraphId, FollowedGraph> graphs_;
    std::unordered_map<AllocationId, Batch> batches_;
    std::int64_t last_replay_ = -1;
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> unset_values_rule() {
    return std::make_unique<UnsetValuesRule>();
}

}  // namespace graphstep
