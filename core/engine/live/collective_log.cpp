#include "core/engine/live/collective_log.h"

#include <set>

#include "core/engine/live/compiled_outputs.h"
#include "core/engine/live/output_watch.h"
#include "core/engine/values/memory.h"

namespace graphstep {
namespace {

struct CollectiveTables {
    std::mutex mutex;
    /// The ids below are from this watch's log.
    const DeviceWatch* watch = nullptr;
    std::map<std::pair<std::string, bool>, OperatorId> operators;
    /// By group, an event that follows its latest collective.
    std::map<std::string, std::int64_t> latest;
    std::set<StreamId> own_streams;
};

/// Other threads may launch collectives while the process exits.
CollectiveTables& collective_tables() {
    static auto* const tables = new CollectiveTables;
    return *tables;
}

/// Calls `use` with the tables locked.
auto with_collective_tables(const DeviceWatch& watch, const auto& use) {
    CollectiveTables& tables = collective_tables();
    const std::scoped_lock lock(tables.mutex);
    if (std::exchange(tables.watch, &watch) != &watch) {
        tables.operators.clear();
        tables.latest.clear();
        tables.own_streams.clear();
    }
    return use(tables);
}

thread_local std::int64_t asynchronous_count = 0;

std::vector<ByteRange> collective_ranges(DeviceWatch& watch, const std::vector<at::Tensor>& tensors,
                                         int argument) {
    std::vector<ByteRange> ranges;
    for (const at::Tensor& tensor : tensors) {
        if (!is_opaque(tensor) && tensor.numel() > 0) {
            ranges.emplace_back(watch.range_of(tensor)).argument = argument;
        }
    }
    return ranges;
}

OperatorId collective_operator(DeviceWatch& watch, const std::string& kind, bool is_asynchronous) {
    return with_collective_tables(watch, [&](CollectiveTables& tables) {
        const auto [known, is_new] = tables.operators.try_emplace({kind, is_asynchronous});
        if (is_new) {
            known->second = watch.log.add_operator({fmt::format("{}::{}", collective_namespace, kind),
                                                    is_asynchronous ? asynchronous_overload : "",
                                                    {"outputs", "inputs"}});
        }
        return known->second;
    });
}

/// NCCL runs a group's collectives in the order of their calls, whatever their streams.
void append_in_group_order(DeviceWatch& watch, const Exchange& exchange, OpLaunch op) {
    const StreamId stream = op.stream;
    if (stream == no_id || op.graph != no_id || exchange.is_point_to_point()) {
        watch.log.append(std::move(op));
        return;
    }
    const std::int64_t event = with_collective_tables(watch, [&](CollectiveTables& tables) {
        std::int64_t& latest = tables.latest[exchange.group];
        return latest = latest != 0 ? latest : watch.new_event();
    });
    watch.log.append(EventWait{event, stream});
    watch.log.append(std::move(op));
    watch.log.append(EventRecord{event, stream});
}

void append_collective(DeviceWatch& watch, const CollectiveCall& call, StreamId stream, GraphId graph,
                       bool is_asynchronous) {
    const OpLaunch op{.operator_id = collective_operator(watch, call.exchange.kind, is_asynchronous),
                      .stream = stream,
                      .graph = graph,
                      .reads = collective_ranges(watch, call.inputs, 1),
                      .writes = collective_ranges(watch, call.outputs, 0)};
    append_in_group_order(watch, call.exchange, op);
    if (!is_asynchronous) {
        return;
    }
    ++asynchronous_count;
    with_collective_tables(watch, [&](CollectiveTables& tables) { tables.own_streams.insert(stream); });
    // The back end keeps the tensors allocated for as long as its stream needs them.
    for (const std::vector<ByteRange>* ranges : {&op.reads, &op.writes}) {
        for (const ByteRange& range : *ranges) {
            watch.log.append(RecordStream{range.allocation, stream});
        }
    }
}

}  // namespace

void log_collective(DeviceWatch& watch, const CollectiveCall& call, c10::Device device, bool is_for_nccl,
                    const std::function<void()>& launch) {
    const bool moves_through_gpu = is_for_nccl && device.is_cpu();
    const std::pair target = watch.launch_target(moves_through_gpu ? c10::Device(c10::kCUDA) : device);
    const StreamId current = target.first;
    const GraphId graph = target.second;
    if (moves_through_gpu) {
        launch();
        if (current != no_id && graph == no_id) {
            append_collective(watch, {call.exchange}, current, graph, false);
            watch.log.append(Synchronize{Synchronize::Scope::stream, current});
        }
        return;
    }
    for (const at::Tensor& input : call.inputs) {
        const c10::IValue value(input);
        OutputWatch::note_read(watch.log, input);
        note_use_of_compiled_outputs(watch.log, {&value, 1}, OutputUse::values);
    }
    bool is_logged = false;
    const DeviceWatch::HeldWaits waits(watch);
    // A back end that has a stream of its own first makes that wait for the current one.
    const DeviceWatch::StreamWaitListener listener([&](StreamId waiting) {
        if (current != no_id && waiting != current && !std::exchange(is_logged, true)) {
            append_collective(watch, call, waiting, graph, true);
        }
    });
    launch();
    if (!is_logged) {
        append_collective(watch, call, current, graph, false);
    }
}

// Which stream the polled work is on is not known, so all of them count as waited for.
void note_collective_completed(DeviceWatch& watch) {
    for (const StreamId stream :
         with_collective_tables(watch, [](CollectiveTables& tables) { return tables.own_streams; })) {
        watch.log.append(Synchronize{Synchronize::Scope::stream, stream});
    }
}

std::int64_t asynchronous_collectives() {
    return asynchronous_count;
}

}  // namespace graphstep
