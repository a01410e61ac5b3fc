#include "core/debugger/stepping.h"

#include "core/base/error.h"
#include "core/debugger/lineage.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// `nodes[index]` or, for an index out of range, the nearer end of `nodes` in the neighbouring replay.
std::optional<Cursor> step_among(const Stepping& stepping, const std::vector<NodeId>& nodes,
                                 std::ptrdiff_t index) {
    if (index >= 0 && index < std::ssize(nodes)) {
        return Cursor{stepping.cursor.replay, nodes[index]};
    }
    const int replay = stepping.cursor.replay + (index < 0 ? -1 : 1);
    if (nodes.empty() || replay < 0 || replay >= stepping.replays) {
        return std::nullopt;
    }
    return Cursor{replay, index < 0 ? nodes.back() : nodes.front()};
}

/// The part of the op's stack that ends in the user's line.
StackId line_stack(const Symbols& symbols, const Run& run, const Op& op) {
    StackId stack = source_stack(run, op);
    while (stack != no_id && symbols.frames[symbols.stacks[stack].frame].library) {
        stack = symbols.stacks[stack].parent;
    }
    return stack;
}

/// Each time that a line runs, its last op.
std::vector<NodeId> line_ends(const Symbols& symbols, const Run& run, const Outline& outline) {
    std::vector<NodeId> ends;
    const Op* first = nullptr;
    StackId line = no_id;
    for (std::size_t id = 0; id < run.ops.size(); ++id) {
        const Op& op = run.ops[id];
        const StackId own = line_stack(symbols, run, op);
        if (first == nullptr || own != line || own == no_id || op.backward != first->backward) {
            ends.emplace_back();
            first = &op;
            line = own;
        }
        ends.back() = outline.node_of_op[id];
    }
    return ends;
}

}  // namespace

std::optional<Cursor> Stepping::step_line(int direction) const {
    const std::vector<NodeId> ends = line_ends(symbols, run, outline);
    const NodeId here = outline.node_of_op[outline[cursor.node].end_op - 1];
    return step_among(*this, ends,
                      direction > 0 ? std::ranges::upper_bound(ends, here) - ends.begin()
                                    : std::ranges::lower_bound(ends, here) - ends.begin() - 1);
}

std::optional<Cursor> Stepping::step_op(int direction) const {
    return step_among(*this, outline.node_of_op, outline[cursor.node].end_op - 1 + direction);
}

std::optional<Cursor> Stepping::step_over(int direction) const {
    for (NodeId node = cursor.node; node != Outline::root; node = outline[node].parent) {
        const IdList& siblings = outline[outline[node].parent].children;
        if (const int row = outline[node].row + direction; row >= 0 && row < std::ssize(siblings)) {
            return Cursor{cursor.replay, siblings[row]};
        }
    }
    return step_among(*this, outline.node_of_op, direction > 0 ? std::ssize(outline.node_of_op) : -1);
}

std::optional<Cursor> Stepping::step_kernel(int direction) const {
    // An op's kernels follow it in the outline, so from an op or a group this goes to its first.
    const std::vector<NodeId>& kernels = outline.node_of_kernel;
    return step_among(*this, kernels,
                      direction > 0 ? std::ranges::upper_bound(kernels, cursor.node) - kernels.begin()
                                    : std::ranges::lower_bound(kernels, cursor.node) - kernels.begin() - 1);
}

std::optional<Cursor> Stepping::step_into() const {
    const IdList& inside = outline[cursor.node].children;
    return inside.empty() ? step_over(1) : Cursor{cursor.replay, inside.front()};
}

std::optional<Cursor> Stepping::step_out() const {
    const NodeId parent = outline[cursor.node].parent;
    return parent == Outline::root ? std::nullopt : std::optional(Cursor{cursor.replay, parent});
}

Stop Stepping::next_breakpoint(const std::vector<Breakpoint>& breakpoints, bool backwards,
                               Cursor until) const {
    Stop stop;
    next_stop(nodes_of(breakpoints, until.node), cursor, replays, backwards, [&](Cursor at) {
        const auto hit = std::ranges::find_if(breakpoints, [&](const Breakpoint& one) {
            return std::ranges::binary_search(one.nodes, at.node);
        });
        if (at == until || hit != breakpoints.end()) {
            stop = {at, 0, at == until ? "" : breakpoint_hit_text(*hit, "")};
        }
        return stop.cursor == at;
    });
    return stop;
}

Cursor Stepping::end(bool backwards) const {
    return backwards ? Cursor{0, outline.node_of_op.front()} : Cursor{replays - 1, outline.node_of_op.back()};
}

NodeId Stepping::next_at_line(const Frame& line) const {
    const std::vector<NodeId> nodes =
        parse_breakpoint(symbols, run, outline, breakpoint_text(symbols, line)).nodes;
    const auto next = std::ranges::upper_bound(nodes, cursor.node);
    return next == nodes.end() ? nodes.back() : *next;
}

NodeId Stepping::next_at_place(const std::string& place) const {
    const Breakpoint found = parse_breakpoint(symbols, run, outline, place);
    if (!found.condition.empty()) {
        throw InputError("a condition belongs in a breakpoint");
    }
    const auto next = std::ranges::upper_bound(found.nodes, cursor.node);
    return next == found.nodes.end() ? found.nodes.front() : *next;
}

std::optional<Stepping::Producer> Stepping::producer(const Operand& chosen,
                                                     const std::vector<Operand>& operands) const {
    const OutlineNode& node = outline[cursor.node];
    std::vector<Operand> candidates{chosen};
    if (node.is_within_op() && producer_of(run, chosen.tensor, chosen.position) == node.end_op - 1) {
        candidates = operands;
        std::erase_if(candidates, std::mem_fn(&Operand::is_output));
    }
    for (const Operand& operand : candidates) {
        if (const OpId op = producer_of(run, operand.tensor, operand.position); op != no_id) {
            return Producer{op, operand.tensor};
        }
    }
    return std::nullopt;
}

std::vector<OpId> Stepping::consumers(const Operand& chosen) const {
    std::vector<OpId> ops = consumers_of(run, chosen.tensor, chosen.position);
    std::erase_if(ops, [&](OpId op) { return outline.node_of_op[op] == cursor.node; });
    return ops;
}

OpId Stepping::op_in_other_pass() const {
    for (OpId op = outline[cursor.node].first_op; op < outline[cursor.node].end_op; ++op) {
        if (run.ops[op].forward_op != no_id) {
            return run.ops[op].forward_op;
        }
        if (const std::vector<OpId> backward = backward_ops_of(run, op); !backward.empty()) {
            return backward.front();
        }
    }
    return no_id;
}

}  // namespace graphstep
