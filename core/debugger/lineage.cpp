#include "core/debugger/lineage.h"

#include <algorithm>

#include "core/debugger/geometry.h"

namespace graphstep {
namespace {

bool touches(const Run& run, const std::vector<TensorId>& views, const Tensor& wanted) {
    return std::ranges::any_of(views, [&](TensorId id) {
        const Tensor& view = run.tensors[id];
        return view == wanted ||
               (wanted.element_count() == 1 ? index_of(view, wanted).has_value() : may_overlap(view, wanted));
    });
}

/// An in-place op returns the view that it wrote. Without such a result, any argument there may be it.
std::vector<TensorId> written_views(const Run& run, const Op& op, StorageId storage) {
    if (op.kind == OpKind::work && std::ranges::binary_search(op.writes, storage)) {
        for (const auto* values : {&op.results, &op.arguments}) {
            std::vector<TensorId> views = tensor_ids(*values);
            std::erase_if(views, [&](TensorId view) { return run.tensors[view].storage != storage; });
            if (!views.empty()) {
                return views;
            }
        }
    }
    return {};
}

/// The tensor that `theirs` has where `mine` has `tensor`, or `no_id`.
TensorId in_same_place(const Argument::List& mine, const Argument::List& theirs, TensorId tensor) {
    for (std::size_t index = 0; index < std::min(mine.size(), theirs.size()); ++index) {
        const std::vector<TensorId> left = tensor_ids(mine[index]);
        const std::vector<TensorId> right = tensor_ids(theirs[index]);
        if (const auto found = std::ranges::find(left, tensor);
            found != left.end() && left.size() == right.size()) {
            return right[found - left.begin()];
        }
    }
    return no_id;
}

}  // namespace

Lifetime lifetime_of(const Run& run, const std::vector<OpId>& last, TensorId tensor) {
    const auto ops = static_cast<OpId>(run.ops.size());
    const Storage& storage = run.storage_of(tensor);
    if (storage.origin != StorageOrigin::created) {
        return {0, ops};
    }
    return {storage.first_op + 1, std::min(last[run.tensors[tensor].storage] + 1, ops)};
}

OpId producer_of(const Run& run, TensorId tensor, OpId position) {
    return producer_of(run, run.tensors[tensor], position);
}

OpId producer_of(const Run& run, const Tensor& tensor, OpId position) {
    for (OpId op = position - 1; op >= 0; --op) {
        if (touches(run, written_views(run, run.ops[op], tensor.storage), tensor)) {
            return op;
        }
    }
    return no_id;
}

std::vector<OpId> consumers_of(const Run& run, TensorId tensor, OpId position) {
    const Tensor& values = run.tensors[tensor];
    std::vector<OpId> consumers;
    for (OpId id = position; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        if (op.kind == OpKind::work && std::ranges::binary_search(op.reads, values.storage) &&
            touches(run, tensor_ids(op.arguments), values)) {
            consumers.push_back(id);
        }
        if (std::ranges::any_of(written_views(run, op, values.storage),
                                [&](TensorId view) { return covers(run.tensors[view], values); })) {
            break;
        }
    }
    return consumers;
}

std::vector<Alias> aliases_of(const Run& run, TensorId tensor) {
    std::vector<Alias> aliases;
    std::vector<bool> listed(run.tensors.size());
    listed[tensor] = true;
    for (OpId op = 0; op < std::ssize(run.ops); ++op) {
        for (const auto* values : {&run.ops[op].arguments, &run.ops[op].results}) {
            for_each_tensor(*values, [&](const TensorRef& view) {
                if (!listed[view.id] && run.tensors[view.id].storage == run.tensors[tensor].storage) {
                    listed[view.id] = true;
                    aliases.push_back({view.id, op});
                }
            });
        }
    }
    return aliases;
}

std::vector<OpId> backward_ops_of(const Run& run, OpId forward) {
    std::vector<OpId> ops;
    for (OpId op = forward + 1; op < std::ssize(run.ops); ++op) {
        if (run.ops[op].forward_op == forward && run.ops[op].kind == OpKind::work) {
            ops.push_back(op);
        }
    }
    return ops;
}

std::optional<TensorAt> counterpart_of(const Run& run, TensorAt mine, const Run& other,
                                       const std::vector<OpId>& partners) {
    const auto at_op = [&](OpId op, bool after) -> std::optional<TensorAt> {
        if (op < 0 || op >= std::ssize(run.ops) || partners[op] == no_id) {
            return std::nullopt;
        }
        const Op& theirs = other.ops[partners[op]];
        TensorId found = after ? in_same_place(run.ops[op].results, theirs.results, mine.tensor) : no_id;
        if (found == no_id) {
            found = in_same_place(run.ops[op].arguments, theirs.arguments, mine.tensor);
        }
        return found == no_id ? std::nullopt : std::optional(TensorAt{found, partners[op] + (after ? 1 : 0)});
    };
    const auto writes = [&](OpId op) {
        return std::ranges::binary_search(run.ops[op].writes, run.tensors[mine.tensor].storage);
    };
    // The nearest aligned op that names the tensor while it holds these values. The next op comes first,
    // so that an operand is what the partner was really given.
    std::optional<TensorAt> found = at_op(mine.position, false);
    if (mine.position > 0 && writes(mine.position - 1) && at_op(mine.position - 1, true)) {
        return at_op(mine.position - 1, true);
    }
    for (OpId op = mine.position - 1; !found && op >= 0; op = writes(op) ? no_id : op - 1) {
        found = at_op(op, true);
    }
    OpId ahead = mine.position;
    for (; !found && ahead < std::ssize(run.ops); ++ahead) {
        found = at_op(ahead, false);
        if (writes(ahead)) {
            return found;
        }
    }
    const auto port = std::ranges::find(run.outputs, mine.tensor, &Port::tensor);
    if (!found && port != run.outputs.end()) {
        if (const auto theirs = std::ranges::find(other.outputs, port->name, &Port::name);
            theirs != other.outputs.end()) {
            return TensorAt{theirs->tensor, static_cast<OpId>(other.ops.size())};
        }
    }
    return found;
}

}  // namespace graphstep
