#include "core/analysis/run_edits.h"

#include <algorithm>
#include <utility>

#include "core/analysis/streams/task_graph.h"
#include "core/base/sort_unique.h"

namespace graphstep {
namespace {

Run ops_between(Run run, OpId first, OpId end) {
    std::vector<bool> dropped(run.ops.size(), true);
    std::fill(dropped.begin() + first, dropped.begin() + end, false);
    remove_ops(run, dropped);
    return run;
}

std::vector<bool> needed_storages(const Run& run) {
    std::vector<bool> needed(run.storages.size());
    for (const Op& op : run.ops) {
        for_each_tensor(op.arguments, [&](const TensorRef& tensor) {
            const StorageId storage = run.tensors[tensor.id].storage;
            needed[storage] = needed[storage] || touches_storage(run, op, storage);
        });
    }
    for (const Port& port : run.outputs) {
        needed[run.tensors[port.tensor].storage] = true;
    }
    return needed;
}

}  // namespace

void remove_ops(Run& run, const std::vector<bool>& dropped) {
    std::vector<OpId> kept_before{0};
    const ChunkedVector<Op> ops = std::exchange(run.ops, {});
    const ChunkedVector<Interval> times = std::exchange(run.times, {});
    for (std::size_t id = 0; id < ops.size(); ++id) {
        if (!dropped[id]) {
            run.add_op(ops[id], times[id]);
        }
        kept_before.push_back(static_cast<OpId>(run.ops.size()));
    }
    const auto renumber = [&](OpId& op) { op = op == no_id || dropped[op] ? no_id : kept_before[op]; };
    run.ops.edit_each([&](Op& op) { renumber(op.forward_op); });
    run.storages.edit_each([&](Storage& storage) { renumber(storage.first_op); });
    for (NonFiniteSource& source : run.non_finite) {
        renumber(source.op);
    }
    std::erase_if(run.non_finite, [](const NonFiniteSource& source) { return source.op == no_id; });
    run.calls.edit_each([&](ModuleCall& call) {
        call.first_op = kept_before[call.first_op];
        call.end_op = kept_before[call.end_op];
    });
    for (HostEvent& event : run.events) {
        event.position = kept_before[event.position];
    }
}

void close_unfinished(Run& run) {
    run.duration_ns = run.ops.empty() ? 0 : run.times.back().end_ns();
    for (CallId call = run.ops.empty() ? no_id : run.ops.back().call; call != no_id;
         call = run.calls[call].parent) {
        if (run.calls[call].end_op == run.calls[call].first_op) {
            run.calls.edit(call).end_op = static_cast<OpId>(run.ops.size());
        }
    }
}

TensorId whole_tensor(Run& run, StorageId storage) {
    if (run.storages[storage].opaque) {
        return static_cast<TensorId>(std::ranges::find(run.tensors, storage, &Tensor::storage) -
                                     run.tensors.begin());
    }
    run.tensors.push_back({storage, "uint8", 0, {run.storages[storage].bytes}, {1}});
    return static_cast<TensorId>(run.tensors.size()) - 1;
}

std::vector<bool> written_storages(const Run& run) {
    std::vector<bool> written(run.storages.size());
    for (const Op& op : run.ops) {
        std::ranges::for_each(op.writes, [&](StorageId storage) { written[storage] = true; });
    }
    return written;
}

Passes split_passes(const Run& run, OpId position, int forward_outputs, std::span<const TensorId> seeds) {
    Passes passes{ops_between(run, 0, position),
                  ops_between(run, position, static_cast<OpId>(run.ops.size()))};
    auto& [forward, backward, saved] = passes;
    forward.outputs.resize(forward_outputs);
    backward.outputs.erase(backward.outputs.begin(), backward.outputs.begin() + forward_outputs);
    backward.inputs.clear();
    for (const TensorId seed : seeds) {
        backward.inputs.push_back({.tensor = seed});
        backward.storages.edit(run.tensors[seed].storage).origin = StorageOrigin::input;
    }
    const std::vector<bool> needed = needed_storages(backward);
    const std::vector<bool> written = written_storages(forward);
    for (StorageId id = 0; id < std::ssize(run.storages); ++id) {
        const StorageOrigin origin = run.storages[id].origin;
        if (origin == StorageOrigin::state || (origin != StorageOrigin::input && !written[id])) {
            continue;
        }
        backward.storages.edit(id).origin = needed[id] ? StorageOrigin::input : StorageOrigin::created;
        if (needed[id]) {
            forward.outputs.push_back({.tensor = whole_tensor(forward, id)});
            backward.inputs.push_back({.tensor = whole_tensor(backward, id)});
            ++saved;
        }
    }
    return passes;
}

std::vector<bool> silence_missing_seeds(Run& backward, const std::vector<bool>& given, OperatorId zero) {
    enum class Source { no_seed, missing_seeds, given_seed };
    std::vector<Source> sources(backward.storages.size(), Source::no_seed);
    const auto storage_of = [&](const Port& port) { return backward.tensors[port.tensor].storage; };
    for (std::size_t seed = 0; seed < given.size(); ++seed) {
        sources[storage_of(backward.inputs[seed])] = given[seed] ? Source::given_seed : Source::missing_seeds;
    }
    backward.times = {};
    for (const Op& op : std::exchange(backward.ops, {})) {
        std::vector<StorageId> used(op.reads.begin(), op.reads.end());
        used.insert(used.end(), op.writes.begin(), op.writes.end());
        sort_unique(used);
        Source source = Source::no_seed;
        std::ranges::for_each(used, [&](StorageId storage) { source = std::max(source, sources[storage]); });
        for (const StorageId storage : used) {
            const Storage& described = backward.storages[storage];
            if (source == Source::given_seed && sources[storage] == Source::missing_seeds &&
                described.origin == StorageOrigin::created && !described.opaque) {
                const Argument whole{TensorRef{whole_tensor(backward, storage)}};
                backward.add_op({.operator_id = zero,
                                 .arguments = {whole},
                                 .results = {whole},
                                 .writes = {storage},
                                 .finished = true});
            }
        }
        std::ranges::for_each(op.writes, [&](StorageId storage) { sources[storage] = source; });
        backward.add_op(op);
    }
    std::vector<bool> silent;
    silent.reserve(backward.outputs.size());
    for (const Port& port : backward.outputs) {
        silent.push_back(sources[storage_of(port)] == Source::missing_seeds);
    }
    return silent;
}

}  // namespace graphstep
