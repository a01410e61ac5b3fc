#include "core/engine/gpu/graph_races.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/debugger/geometry.h"
#include "core/rules/program/byte_ranges.h"
#include "core/rules/program/element_flow.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

/// Covers the graph with chains, and gives each node a vector clock over them.
class NodeOrder {
public:
    explicit NodeOrder(std::span<const CudaNode> nodes) {
        for (const CudaNode& node : nodes) {
            std::vector<KernelId> clock(ends_.size(), no_id);
            for (const KernelId need : node.needs) {
                std::ranges::transform(clocks_[need], clock, clock.begin(), std::ranges::max);
            }
            // It goes on with the first chain whose end it follows.
            const std::size_t chain = std::ranges::mismatch(clock, ends_, std::less()).in1 - clock.begin();
            ends_.resize(std::max(ends_.size(), chain + 1));
            clock.resize(ends_.size());
            ends_[chain] = clock[chain] = static_cast<KernelId>(clocks_.size());
            chains_.push_back(chain);
            clocks_.push_back(std::move(clock));
        }
    }

    bool has_branches() const { return ends_.size() > 1; }
    std::size_t chain_of(KernelId node) const { return chains_[node]; }
    bool is_before(KernelId earlier, KernelId later) const {
        return chains_[earlier] < clocks_[later].size() && earlier <= clocks_[later][chains_[earlier]];
    }

private:
    /// By chain, its last node so far.
    std::vector<KernelId> ends_;
    /// By node. A clock has the last node of each chain that is the node or an ancestor of it.
    std::vector<std::size_t> chains_;
    std::vector<std::vector<KernelId>> clocks_;
};

struct TensorUse {
    OpId op;
    /// The op's first.
    KernelId node;
    TensorId tensor;
    bool writes;
    bool is_selected;
};

std::vector<TensorUse> tensor_uses(const Operator& called, const Run& run, OpId id, KernelId node) {
    const Op& op = run.ops[id];
    const std::vector<TensorId> produced = produced_tensors(run, op);
    const auto storage_of = [&](TensorId tensor) { return run.tensors[tensor].storage; };
    const std::vector<TensorId> first =
        op.arguments.empty() ? std::vector<TensorId>() : tensor_ids(op.arguments[0]);
    std::vector<TensorId> tensors = tensor_ids(op.arguments);
    tensors.insert(tensors.end(), produced.begin(), produced.end());

    std::vector<TensorUse> uses;
    for (const TensorId tensor : tensors) {
        const StorageId storage = storage_of(tensor);
        // An op may read one view of a storage and write another.
        const bool writes = std::ranges::binary_search(op.writes, storage) &&
                            (std::ranges::count(produced, tensor) > 0 ||
                             std::ranges::count(produced, storage, storage_of) == 0);
        const bool is_selected = called.kernel || (selects_elements(called) && !first.empty() &&
                                                   storage == storage_of(first.front()));
        if ((writes || std::ranges::binary_search(op.reads, storage)) && !run.storages[storage].opaque) {
            uses.push_back({id, node, tensor, writes, is_selected});
        }
    }
    return uses;
}

/// The uses of one storage so far.
using UsesByChain = std::map<std::size_t, std::vector<TensorUse>>;
struct StorageUses {
    UsesByChain writes;
    UsesByChain reads;
    bool has_race = false;
};

class RaceFinder {
public:
    RaceFinder(const Run& run, const NodeOrder& order, const StorageAddresses& addresses)
        : run_(run), order_(order), addresses_(addresses) {}

    /// `nodes` are the op's own.
    void add_op(const Operator& called, OpId op, const std::vector<KernelId>& nodes) {
        const std::vector<TensorUse> uses = tensor_uses(called, run_, op, nodes.front());
        for (const TensorUse& use : uses) {
            const StorageId storage = run_.tensors[use.tensor].storage;
            const std::vector<StorageId> rivals =
                storages_.contains(storage) ? std::vector{storage} : place(storage);
            StorageUses& known = storages_[storage];
            for (const StorageId rival : rivals) {
                if (const TensorUse* const earlier =
                        known.has_race ? nullptr : racing_use(storages_[rival], use, nodes)) {
                    known.has_race = true;
                    races.push_back({earlier->op,
                                     op,
                                     {earlier->writes, use.writes, earlier->is_selected || use.is_selected,
                                      rival != storage}});
                }
            }
        }
        for (const TensorUse& use : uses) {
            StorageUses& known = storages_[run_.tensors[use.tensor].storage];
            (use.writes ? known.writes : known.reads)[order_.chain_of(use.node)].push_back(use);
        }
    }

    std::vector<RacingOps> races;

private:
    std::int64_t address_of(StorageId storage) const {
        const auto found = addresses_.find(storage);
        return found == addresses_.end() ? 0 : found->second;
    }

    /// Gives a new storage its memory, and returns the freed ones that had some of it last.
    std::vector<StorageId> place(StorageId storage) {
        const std::int64_t begin = address_of(storage);
        const std::int64_t end = begin + run_.storages[storage].bytes;
        std::vector<StorageId> freed;
        if (begin == 0 || begin == end) {
            return freed;
        }
        auto owner = owners_by_end_.upper_bound(begin);
        while (owner != owners_by_end_.end() && address_of(owner->second) < end) {
            freed.push_back(owner->second);
            // The allocator splits a block, and may give out the rest of it later.
            owner = owner->first <= end ? owners_by_end_.erase(owner) : std::next(owner);
        }
        owners_by_end_[end] = storage;
        return freed;
    }

    ByteRange bytes_used(const TensorUse& use) const {
        const Tensor& tensor = run_.tensors[use.tensor];
        const auto [first, end] = extent_of(tensor);
        return {.offset = address_of(tensor.storage) + first,
                .bytes = end - first,
                .element_bytes = static_cast<int>(element_bytes(tensor)),
                .sizes = tensor.sizes,
                .strides = tensor.strides};
    }

    const TensorUse* racing_use(const StorageUses& known, const TensorUse& later,
                                const std::vector<KernelId>& nodes) const {
        for (const UsesByChain* uses : {&known.writes, &known.reads}) {
            for (const std::vector<TensorUse>& in_order : std::views::values(*uses)) {
                for (const TensorUse& earlier : std::views::reverse(in_order)) {
                    const auto follows = [&](KernelId node) { return order_.is_before(earlier.node, node); };
                    if (!(earlier.writes || later.writes) || std::ranges::any_of(nodes, follows)) {
                        break;
                    }
                    if (overlap(bytes_used(earlier), bytes_used(later))) {
                        return &earlier;
                    }
                }
            }
        }
        return nullptr;
    }

    const Run& run_;
    const NodeOrder& order_;
    const StorageAddresses& addresses_;
    std::map<StorageId, StorageUses> storages_;
    /// By the address after its last byte, each storage that was the last to have some memory.
    std::map<std::int64_t, StorageId> owners_by_end_;
};

}  // namespace

std::vector<RacingOps> find_races(const Symbols& symbols, const Run& run, std::span<const CudaNode> nodes,
                                  const StorageAddresses& addresses) {
    const NodeOrder order(nodes);
    if (!order.has_branches()) {
        return {};
    }
    std::map<OpId, std::vector<KernelId>> nodes_by_op;
    for (KernelId node = 0; node < std::ssize(nodes); ++node) {
        nodes_by_op[nodes[node].op].push_back(node);
    }
    nodes_by_op.erase(no_id);

    RaceFinder finder(run, order, addresses);
    for (const auto& [op, own_nodes] : nodes_by_op) {
        const Operator& called = symbols.operators[run.ops[op].operator_id];
        if (run.ops[op].kind == OpKind::work && !is_collective(called)) {
            finder.add_op(called, op, own_nodes);
        }
    }
    return std::move(finder.races);
}

}  // namespace graphstep
