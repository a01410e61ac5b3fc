#include "core/analysis/streams/task_graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/base/sort_unique.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

/// Captures from before format 3 hold torch.distributed's own operators.
bool communicates(const Operator& called) {
    return is_collective(called) || called.name.starts_with("c10d::") ||
           called.name.starts_with("_c10d_functional") || called.name.starts_with("c10d_functional::");
}

class TaskGraphBuilder {
public:
    TaskGraphBuilder(const Symbols& symbols, const Run& run)
        : symbols_(symbols), run_(run), memory_(run.storages.size()), placed_(run.ops.size()) {
        graph_.task_of_op.assign(run.ops.size(), no_id);
        graph_.tasks.reserve(run.ops.size());
        graph_.needs.reserve(run.ops.size());
    }

    TaskGraph build() && {
        for (OpId op = 0; op < std::ssize(run_.ops); ++op) {
            if (run_.ops[op].kind == OpKind::work) {
                add_task(op);
            } else if (run_.ops[op].kind == OpKind::allocation) {
                for (const StorageId storage : run_.ops[op].writes) {
                    memory_[storage].allocations.push_back(op);
                }
            }
        }
        for (OpId op = 0; op < std::ssize(run_.ops); ++op) {
            if (run_.ops[op].kind == OpKind::allocation && !placed_[op]) {
                graph_.unused_allocations.push_back(op);
            }
        }
        return std::move(graph_);
    }

private:
    /// Memory, or anything else that tasks must take turns with.
    struct Resource {
        TaskId writer = no_id;
        IdList readers;
        IdList allocations;
    };

    void use(Resource& resource, bool writes) {
        const auto task = static_cast<TaskId>(graph_.tasks.size()) - 1;
        IdList& needs = graph_.needs.back();
        needs.push_back(resource.writer);
        if (writes) {
            std::ranges::copy(resource.readers, std::back_inserter(needs));
            resource.readers.clear();
            resource.writer = task;
        } else {
            resource.readers.push_back(task);
        }
    }

    void use_objects(const Argument::List& values, bool writes) {
        for (const Argument& value : values) {
            if (const auto* object = value.as<ObjectRef>()) {
                use(objects_[object->id], writes);
            } else if (const auto* list = value.as<Argument::List>()) {
                use_objects(*list, writes);
            }
        }
    }

    void use_storage(StorageId storage, bool writes) {
        graph_.tasks.back().storages.push_back(storage);
        for (const OpId allocation : std::exchange(memory_[storage].allocations, {})) {
            if (!placed_[allocation]) {
                placed_[allocation] = true;
                graph_.tasks.back().allocations.push_back(allocation);
                use_memory_of(run_.ops[allocation]);
            }
        }
        use(memory_[storage], writes);
    }

    void use_memory_of(const Op& op) {
        for_each_tensor(op.arguments, [&](const TensorRef& tensor) {
            if (const StorageId storage = run_.tensors[tensor.id].storage;
                touches_storage(run_, op, storage)) {
                use_storage(storage, false);
            }
        });
        for_each_tensor(op.results, [&](const TensorRef& tensor) {
            const StorageId storage = run_.tensors[tensor.id].storage;
            use_storage(storage, !std::ranges::binary_search(op.reads, storage));
        });
        for (const StorageId storage : op.writes) {
            use_storage(storage, true);
        }
    }

    void add_task(OpId id) {
        const Op& op = run_.ops[id];
        const auto task = graph_.task_of_op[id] = static_cast<TaskId>(graph_.tasks.size());
        graph_.tasks.push_back({id});
        graph_.needs.emplace_back();
        use_memory_of(op);
        use_objects(op.arguments, false);
        use_objects(op.results, true);
        if (op.generator != no_id) {
            use(generators_, true);
        }
        if (communicates(symbols_.operators[op.operator_id])) {
            graph_.tasks.back().is_collective = true;
            use(collectives_, true);
        }
        graph_.needs.back().erase_if([&](TaskId need) { return need == no_id || need == task; });
        sort_unique(graph_.needs.back());
        sort_unique(graph_.tasks.back().storages);
        sort_unique(graph_.tasks.back().allocations);
    }

    const Symbols& symbols_;
    const Run& run_;
    TaskGraph graph_;
    std::vector<Resource> memory_;
    std::map<std::int32_t, Resource> objects_;
    Resource generators_;
    Resource collectives_;
    /// By op, whether an allocation has found its task.
    std::vector<bool> placed_;
};

}  // namespace

bool touches_storage(const Run& run, const Op& op, StorageId storage) {
    return run.storages[storage].opaque || std::ranges::binary_search(op.reads, storage) ||
           std::ranges::binary_search(op.writes, storage);
}

TaskGraph build_task_graph(const Symbols& symbols, const Run& run) {
    return TaskGraphBuilder(symbols, run).build();
}

}  // namespace graphstep
