#include "core/engine/replay/task_memory.h"

#include <algorithm>

#include "core/debugger/geometry.h"

namespace graphstep {

std::vector<int> storage_users(const Run& run, const TaskGraph& graph) {
    std::vector<int> users(run.storages.size());
    for (const Task& task : graph.tasks) {
        for (const StorageId storage : task.storages) {
            users[storage] += run.storages[storage].origin == StorageOrigin::created ? 1 : 0;
        }
    }
    for (const Port& port : run.outputs) {
        users[run.tensors[port.tensor].storage] = 0;
    }
    for (const OpId op : graph.unused_allocations) {
        for_each_tensor(run.ops[op].arguments, [&](const TensorRef& tensor) {
            if (const StorageId storage = run.tensors[tensor.id].storage;
                touches_storage(run, run.ops[op], storage)) {
                users[storage] = 0;
            }
        });
    }
    return users;
}

std::int64_t stand_in_bytes(const Run& run) {
    std::int64_t bytes = 0;
    for (const Op& op : run.ops) {
        for_each_tensor(op.arguments, [&](const TensorRef& tensor) {
            if (op.kind != OpKind::view && !touches_storage(run, op, run.tensors[tensor.id].storage)) {
                bytes = std::max(bytes, extent_of(run.tensors[tensor.id]).end);
            }
        });
    }
    return bytes;
}

}  // namespace graphstep
