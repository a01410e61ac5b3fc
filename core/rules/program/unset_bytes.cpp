#include "core/rules/program/unset_bytes.h"

#include <algorithm>
#include <bit>

#include "core/analysis/op_knowledge.h"
#include "core/rules/program/element_flow.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

std::int64_t element_count(const ByteRange& range) {
    std::int64_t count = 1;
    for (const std::int64_t size : range.sizes) {
        count = std::min(count, std::int64_t{1} << 30) * std::min(size, std::int64_t{1} << 30);
    }
    return count;
}

bool is_one_value(const ByteRange& range) {
    return range.bytes == range.element_bytes;
}

}  // namespace

void UnsetBytes::note_if_uniform(const OpLaunch& op, const Operator& called) {
    const bool is_uniform =
        op.reads.empty() ? called.short_name().starts_with("ones") || called.short_name().starts_with("full")
                         : op.is_pointwise && std::ranges::all_of(op.reads, [&](const ByteRange& read) {
                               return is_one_value(read) || uniform_.contains(read.allocation);
                           });
    for (const ByteRange& write : op.writes) {
        if (is_uniform && write.argument == no_id) {
            uniform_.insert(write.allocation);
        } else {
            uniform_.erase(write.allocation);
        }
    }
}

std::vector<UnsetBytes::Operand> UnsetBytes::unset_operands(const OpLaunch& op) const {
    std::vector<Operand> operands;
    for (std::size_t position = 0; position < op.reads.size(); ++position) {
        const ByteRange& range = op.reads[position];
        const auto found = by_allocation.find(range.allocation);
        if (found == by_allocation.end()) {
            continue;
        }
        const Unset& unset = found->second;
        if (!unset.bytes.overlaps(span_of(range)) ||
            (unset.somewhere_in && (!span_of(range).covers(*unset.somewhere_in) ||
                                    element_count(range) < range.bytes / std::max(range.element_bytes, 1)))) {
            continue;
        }
        const bool is_whole = unset.bytes.contains(range);
        std::vector<TensorSlice> slices =
            is_whole ? std::vector<TensorSlice>() : unset.bytes.slices_of(range);
        if (is_whole || !slices.empty()) {
            operands.push_back({position, unset, is_whole, std::move(slices)});
        }
    }
    return operands;
}

void UnsetBytes::fill_selected(const OpLaunch& op, const Operator& called) {
    const ByteRange& target = op.writes.front();
    const auto found = by_allocation.find(target.allocation);
    // Adding to a value does not set it.
    if (found == by_allocation.end() || called.short_name().ends_with("add_")) {
        return;
    }
    Unset& unset = found->second;
    const auto is_an_index = [&](const ByteRange& read) { return is_index(called, read.argument); };
    const auto index = std::ranges::find_if(op.reads, is_an_index);
    const auto dim = static_cast<std::size_t>(std::countr_zero(static_cast<std::uint64_t>(op.dims)));
    // Each index fills one slice at most. A mask, whose elements are single bytes, may fill all.
    if (!called.short_name().starts_with("scatter") && std::ranges::count_if(op.reads, is_an_index) == 1 &&
        index->element_bytes > 1 && dim < target.sizes.size()) {
        std::int64_t left = element_count(*index);
        std::vector<TensorSlice> slices = unset.bytes.slices_of(target);
        std::erase_if(slices, [&](const TensorSlice& slice) { return slice.dim != dim; });
        unset.bytes.remove(target);
        for (TensorSlice slice : slices) {
            const std::int64_t filled = std::min(left, slice.indexes.end - slice.indexes.begin);
            left -= filled;
            slice.indexes.begin += filled;
            unset.bytes.add(target, {&slice, 1});
        }
        unset.somewhere_in = span_of(target);
    } else {
        unset.bytes.remove(target);
    }
    if (unset.bytes.empty()) {
        by_allocation.erase(found);
    }
}

bool UnsetBytes::pass_on(const Operand& operand, const std::vector<Operand>& operands, const OpLaunch& op,
                         const Operator& called, std::size_t write, StackId stack) {
    const std::optional<Flow> flow = flow_of(called, op, operand.position, write);
    if (!flow) {
        return false;
    }
    const ByteRange& read = op.reads[operand.position];
    const ByteRange& result = op.writes[write];
    std::vector<TensorSlice> part;
    if (flow->part) {
        part.push_back(*flow->part);
    }
    // An earlier batch's values are finite, so a mask from elsewhere removes them.
    const auto may_be_masked = [&](const TensorSlice& slice, DimFlow to) {
        if (operand.unset.source.kind != UnsetSource::Kind::stale || !flow->may_be_cancelled ||
            operands.size() > 1) {
            return false;
        }
        const std::size_t from_end = read.sizes.size() - slice.dim;
        return !op.is_pointwise
                   ? to.kind == DimFlow::Kind::mixed
                   : std::ranges::any_of(op.reads, [&](const ByteRange& other) {
                         return &other != &read && !is_one_value(other) &&
                                !uniform_.contains(other.allocation) && other.sizes.size() >= from_end &&
                                other.sizes[other.sizes.size() - from_end] > 1 &&
                                !has_allocation(op.writes, other.allocation);
                     });
    };
    Unset passed = operand.unset;
    passed.bytes = {};
    bool reaches_all = operand.is_whole;
    for (TensorSlice slice : operand.slices) {
        const DimFlow to = flow->dims[slice.dim];
        if (to.kind == DimFlow::Kind::unknown || may_be_masked(slice, to)) {
            continue;
        }
        if (to.kind == DimFlow::Kind::mixed) {
            reaches_all = true;
            passed.spread_at = stack;
            break;
        }
        const std::int64_t shift = flow->part && flow->part->dim == to.dim ? flow->part->indexes.begin : 0;
        std::vector<TensorSlice> reached = part;
        reached.push_back({to.dim, {slice.indexes.begin + shift, slice.indexes.end + shift}});
        passed.bytes.add(result, reached);
    }
    if (reaches_all) {
        passed.bytes.add(result, part);
    }
    passed.somewhere_in = passed.somewhere_in && !reaches_all ? std::optional(span_of(result)) : std::nullopt;
    if (passed.bytes.empty()) {
        return false;
    }
    const auto [known, is_new] = by_allocation.try_emplace(result.allocation, passed);
    if (!is_new && (reaches_all || known->second.source == passed.source)) {
        if (known->second.source == passed.source && !known->second.somewhere_in && !passed.somewhere_in) {
            passed.bytes.add(known->second.bytes);
        }
        known->second = std::move(passed);
    }
    return reaches_all && part.empty();
}

std::optional<UnsetUse> UnsetBytes::run(const OpLaunch& op, StackId stack, GraphId replayed,
                                        const ProgramState& state) {
    const Operator& called = state.names.symbols.operators[op.operator_id];
    if (is_collective(called)) {
        // A reduction works in place, and leaves unset elements unset. The others fill their outputs.
        for (const ByteRange& range : op.writes) {
            if (!called.name.ends_with("reduce")) {
                by_allocation.erase(range.allocation);
            }
        }
        return std::nullopt;
    }
    if (is_custom(called)) {
        for (const std::vector<ByteRange>* ranges : {&op.reads, &op.writes}) {
            for (const ByteRange& range : *ranges) {
                by_allocation.erase(range.allocation);
            }
        }
        return std::nullopt;
    }
    if (replayed != no_id) {
        note_if_uniform(op, called);
    }
    std::vector<Operand> operands = unset_operands(op);
    std::optional<UnsetUse> use;
    const bool leaves_device = std::ranges::none_of(
        op.writes, [&](const ByteRange& range) { return state.is_on_device(range.allocation); });
    for (Operand& operand : operands) {
        Unset& unset = operand.unset;
        unset.graph = replayed != no_id ? replayed : unset.graph;
        unset.first_read = unset.first_read == no_id
                               ? (replayed != no_id ? state.graphs.at(replayed).replay_stack : stack)
                               : unset.first_read;
        // Padding that is copied to the host may be sliced away there.
        if (leaves_device && (operand.is_whole || unset.source.kind == UnsetSource::Kind::unreplayed ||
                              called.short_name() == "equal" || called.short_name() == "allclose")) {
            use = {UnsetUse::Kind::result, unset, op.operator_id, stack};
        } else if (replayed != no_id && is_index(called, op.reads[operand.position].argument) &&
                   op.reads[operand.position].element_bytes > 1 &&
                   (unset.source.kind != UnsetSource::Kind::stale || writes_selected(called))) {
            use = {UnsetUse::Kind::index, unset, op.operator_id, stack};
        }
    }
    if (writes_selected(called) && !op.writes.empty()) {
        fill_selected(op, called);
        return use;
    }
    for (const ByteRange& range : op.writes) {
        if (const auto found = by_allocation.find(range.allocation); found != by_allocation.end()) {
            found->second.somewhere_in ? found->second.bytes.remove(*found->second.somewhere_in)
                                       : found->second.bytes.remove(range);
            if (found->second.bytes.empty()) {
                by_allocation.erase(found);
            }
        }
    }
    for (std::size_t write = 0; write < op.writes.size() && !operands.empty(); ++write) {
        const AllocationId target = op.writes[write].allocation;
        for (const Operand& operand :
             state.is_on_device(target) ? std::span(operands) : std::span<Operand>()) {
            if (!pass_on(operand, operands, op, called, write, stack)) {
                continue;
            }
            const Unset& passed = by_allocation.at(target);
            if (passed.source.kind == UnsetSource::Kind::stale && passed.spread_at != no_id &&
                replayed != no_id && state.graphs.at(replayed).inputs.contains(target)) {
                use = {UnsetUse::Kind::state, passed, op.operator_id, stack};
            }
            break;
        }
    }
    return use;
}

}  // namespace graphstep
