#include "core/engine/gpu/graph_races.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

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

ByteRange bytes_of_view(const Tensor& tensor) {
    const auto [first, end] = extent_of(tensor);
    return {.offset = first,
            .bytes = end - first,
            .element_bytes = static_cast<int>(element_bytes(tensor)),
            .sizes = tensor.sizes,
            .strides = tensor.strides};
}

/// The uses of one storage so far.
class StorageUses {
public:
    void add(const TensorUse& use, const NodeOrder& order) {
        (use.writes ? writes_ : reads_)[order.chain_of(use.node)].push_back(use);
    }

    /// `is_ordered` tells whether a node comes before the later use.
    const TensorUse* racing_with(const TensorUse& later, const Run& run, const auto& is_ordered) const {
        for (const ByChain* uses : {&writes_, &reads_}) {
            for (const auto& [chain, in_order] : *uses) {
                for (const TensorUse& earlier : std::views::reverse(in_order)) {
                    if (!(earlier.writes || later.writes) || is_ordered(earlier.node)) {
                        break;
                    }
                    if (overlap(bytes_of_view(run.tensors[earlier.tensor]),
                                bytes_of_view(run.tensors[later.tensor]))) {
                        return &earlier;
                    }
                }
            }
        }
        return nullptr;
    }

private:
    using ByChain = std::map<std::size_t, std::vector<TensorUse>>;
    ByChain reads_;
    ByChain writes_;
};

}  // namespace

std::vector<RacingOps> find_races(const Symbols& symbols, const Run& run, std::span<const CudaNode> nodes) {
    const NodeOrder order(nodes);
    if (!order.has_branches()) {
        return {};
    }
    std::map<OpId, std::vector<KernelId>> nodes_by_op;
    for (KernelId node = 0; node < std::ssize(nodes); ++node) {
        nodes_by_op[nodes[node].op].push_back(node);
    }
    nodes_by_op.erase(no_id);

    std::vector<RacingOps> races;
    std::map<StorageId, StorageUses> by_storage;
    std::set<StorageId> reported;
    for (const auto& of_op : nodes_by_op) {
        const OpId id = of_op.first;
        const Operator& called = symbols.operators[run.ops[id].operator_id];
        if (run.ops[id].kind != OpKind::work || is_collective(called)) {
            continue;
        }
        const auto is_ordered = [&](KernelId earlier) {
            return std::ranges::any_of(of_op.second,
                                       [&](KernelId own) { return order.is_before(earlier, own); });
        };
        const std::vector<TensorUse> uses = tensor_uses(called, run, id, of_op.second.front());
        for (const TensorUse& use : uses) {
            const StorageId storage = run.tensors[use.tensor].storage;
            const TensorUse* const earlier =
                reported.contains(storage) ? nullptr : by_storage[storage].racing_with(use, run, is_ordered);
            if (earlier != nullptr) {
                reported.insert(storage);
                races.push_back({earlier->op,
                                 id,
                                 {earlier->writes, use.writes, earlier->is_selected || use.is_selected}});
            }
        }
        for (const TensorUse& use : uses) {
            by_storage[run.tensors[use.tensor].storage].add(use, order);
        }
    }
    return races;
}

}  // namespace graphstep
