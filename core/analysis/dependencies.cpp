#include "core/analysis/dependencies.h"

#include <algorithm>
#include <utility>

namespace graphstep {

DataFlow data_flow(const Run& run) {
    DataFlow flow{std::vector<std::vector<DataEdge>>(run.ops.size()),
                  std::vector<OpId>(run.storages.size(), no_id)};
    std::vector<OpId> last_seen(run.storages.size(), no_id);
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        for_each_tensor(op.arguments, [&](const TensorRef& tensor) {
            const StorageId storage = run.tensors[tensor.id].storage;
            const bool uses_values = op.kind == OpKind::view ||
                                     std::ranges::binary_search(op.reads, storage) ||
                                     std::ranges::binary_search(op.writes, storage);
            if (uses_values && std::exchange(last_seen[storage], id) != id) {
                flow.into_op[id].push_back({flow.last_writer[storage], tensor.id});
            }
        });
        if (op.kind == OpKind::work) {
            for (const StorageId storage : op.writes) {
                flow.last_writer[storage] = id;
            }
        }
    }
    return flow;
}

std::vector<OpId> last_uses(const Run& run) {
    std::vector<OpId> last(run.storages.size(), no_id);
    const auto use = [&](TensorId tensor, OpId op) {
        OpId& known = last[run.tensors[tensor].storage];
        known = std::max(known, op);
    };
    for (OpId op = 0; op < std::ssize(run.ops); ++op) {
        for (const auto* values : {&run.ops[op].arguments, &run.ops[op].results}) {
            for_each_tensor(*values, [&](const TensorRef& tensor) { use(tensor.id, op); });
        }
    }
    for (const ModuleCall& call : run.calls) {
        for (const TensorId output : call.outputs) {
            use(output, call.end_op - 1);
        }
    }
    for (const Port& port : run.outputs) {
        use(port.tensor, static_cast<OpId>(run.ops.size()));
    }
    return last;
}

std::vector<bool> derived_from_inputs(const Run& run) {
    std::vector<bool> derived(run.storages.size());
    for (const Port& input : run.inputs) {
        derived[run.tensors[input.tensor].storage] = true;
    }
    for (const Op& op : run.ops) {
        if (std::ranges::any_of(op.reads, [&](StorageId storage) { return derived[storage]; })) {
            std::ranges::for_each(op.writes, [&](StorageId storage) { derived[storage] = true; });
        }
    }
    return derived;
}

}  // namespace graphstep
