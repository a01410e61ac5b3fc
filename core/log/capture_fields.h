#pragma once

#include "core/analysis/statistics.h"
#include "core/log/symbol_fields.h"

// The stored fields of a capture and its statistics, in the order of the file format. See codec.h.
namespace graphstep {

constexpr Named::Kind last_value(Named::Kind /*any*/) {
    return Named::Kind::device;
}

constexpr StorageOrigin last_value(StorageOrigin /*any*/) {
    return StorageOrigin::received;
}

constexpr OpKind last_value(OpKind /*any*/) {
    return OpKind::allocation;
}

constexpr HostEventKind last_value(HostEventKind /*any*/) {
    return HostEventKind::out_of_bounds;
}

constexpr RunKind last_value(RunKind /*any*/) {
    return RunKind::retrace;
}

constexpr KeptReplay::Reason last_value(KeptReplay::Reason /*any*/) {
    return KeptReplay::Reason::last;
}

constexpr Verdict last_value(Verdict /*any*/) {
    return Verdict::not_checked;
}

constexpr Failure::Kind last_value(Failure::Kind /*any*/) {
    return Failure::Kind::killed;
}

constexpr CudaNodeKind last_value(CudaNodeKind /*any*/) {
    return CudaNodeKind::other;
}

constexpr Execution last_value(Execution /*any*/) {
    return Execution::many_streams;
}

constexpr GpuEventKind last_value(GpuEventKind /*any*/) {
    return GpuEventKind::host_call;
}

auto fields(MaybeConst<TensorRef> auto& tensor) {
    return std::tie(tensor.id, tensor.requires_grad, tensor.on_host, tensor.pinned, tensor.uncoalesced,
                    tensor.host_value);
}

auto fields(MaybeConst<WrappedNumber> auto& number) {
    return std::tie(number.value);
}

auto fields(MaybeConst<Named> auto& named) {
    return std::tie(named.kind, named.name);
}

auto fields(MaybeConst<ObjectRef> auto& object) {
    return std::tie(object.id, object.type);
}

auto fields(MaybeConst<Argument> auto& argument) {
    return std::tie(argument.value);
}

auto fields(MaybeConst<Op> auto& op) {
    return std::tie(op.operator_id, op.kind, op.arguments, op.results, op.reads, op.writes, op.stack, op.call,
                    op.finished, op.backward, op.forward_op, op.generator, op.cpu_only, op.modes.grad_enabled,
                    op.modes.onednn_enabled, op.modes.autocast);
}

auto fields(MaybeConst<Interval> auto& time) {
    return std::tie(time.start_ns, time.duration_ns);
}

auto fields(MaybeConst<Tensor> auto& tensor) {
    return std::tie(tensor.storage, tensor.dtype, tensor.offset, tensor.sizes, tensor.strides,
                    tensor.conjugate, tensor.negative);
}

auto fields(MaybeConst<Storage> auto& storage) {
    return std::tie(storage.origin, storage.identity, storage.bytes, storage.first_op, storage.opaque,
                    storage.on_host, storage.name, storage.blob);
}

auto fields(MaybeConst<ModuleCall> auto& call) {
    return std::tie(call.parent, call.module, call.first_op, call.end_op, call.outputs);
}

auto fields(MaybeConst<HostEvent> auto& event) {
    return std::tie(event.kind, event.detail, event.position, event.tensor, event.stack, event.call);
}

auto fields(MaybeConst<Port> auto& port) {
    return std::tie(port.name, port.path, port.tensor);
}

auto fields(MaybeConst<Variable> auto& variable) {
    return std::tie(variable.name, variable.tensor, variable.position, variable.stack);
}

auto fields(MaybeConst<KeptReplay> auto& kept) {
    return std::tie(kept.number, kept.reason, kept.start, kept.outputs);
}

auto fields(MaybeConst<StartingValue> auto& value) {
    return std::tie(value.storage, value.blob, value.written_at, value.written_by_replay);
}

auto fields(MaybeConst<ReplayStart> auto& start) {
    return std::tie(start.memory, start.generators);
}

auto fields(MaybeConst<Run> auto& run) {
    return std::tie(run.kind, run.ops, run.times, run.tensors, run.storages, run.calls, run.events,
                    run.inputs, run.outputs, run.generators, run.objects, run.non_finite, run.duration_ns,
                    run.finished, run.has_state, run.variables);
}

auto fields(MaybeConst<StreamTiming> auto& timing) {
    return std::tie(timing.time, timing.tasks, timing.stream_of, timing.cores, timing.equals_serial);
}

auto fields(MaybeConst<ReplayTiming> auto& timing) {
    return std::tie(timing.ops, timing.duration_ns, timing.shortest_ns, timing.longest_ns, timing.replays,
                    timing.eager, timing.threaded);
}

auto fields(MaybeConst<CudaNode> auto& node) {
    return std::tie(node.kind, node.name, node.grid, node.block, node.bytes, node.op, node.needs);
}

auto fields(MaybeConst<GpuEvent> auto& event) {
    return std::tie(event.execution, event.kind, event.name, event.stream, event.time, event.op, event.node);
}

auto fields(MaybeConst<GpuReport> auto& gpu) {
    return std::tie(gpu.trials, gpu.uncaptured_ops, gpu.unrecorded, gpu.nodes, gpu.traces, gpu.events,
                    gpu.untimed_because, gpu.fault, gpu.captured_ops, gpu.moved_accumulators, gpu.races);
}

auto fields(MaybeConst<Failure> auto& failure) {
    return std::tie(failure.kind, failure.type, failure.message, failure.stack, failure.run,
                    failure.only_under_capture, failure.is_short_of_memory, failure.cuda_error);
}

auto fields(MaybeConst<Capture> auto& capture) {
    return std::tie(capture.options, capture.environment, capture.symbols, capture.runs, capture.main_run,
                    capture.verdict, capture.findings, capture.replayable_parts, capture.replay_checks,
                    capture.replay_timing, capture.sources, capture.gpu, capture.failure, capture.tensor_log,
                    capture.kept_replays);
}

auto fields(MaybeConst<LongTask> auto& task) {
    return std::tie(task.op, task.duration_ns, task.slack_ns, task.stream);
}

auto fields(MaybeConst<StreamAnalysis::Forecast> auto& forecast) {
    return std::tie(forecast.streams, forecast.speedup);
}

auto fields(MaybeConst<StreamMeasurement> auto& measured) {
    return std::tie(measured.streams, measured.measured_speedup, measured.predicted_speedup);
}

auto fields(MaybeConst<ScheduleStatistics> auto& schedule) {
    return std::tie(schedule.tasks, schedule.chains, schedule.concurrency, schedule.streams,
                    schedule.most_streams, schedule.waits, schedule.collective_stream, schedule.collectives,
                    schedule.is_timed_in_replay, schedule.total_work_ns, schedule.critical_path_ns,
                    schedule.critical_tasks, schedule.best_speedup, schedule.forecasts, schedule.measured,
                    schedule.longest_tasks, schedule.cap);
}

auto fields(MaybeConst<LiveStorage> auto& storage) {
    return std::tie(storage.name, storage.bytes, storage.origin);
}

auto fields(MaybeConst<MemoryStatistics> auto& memory) {
    return std::tie(memory.peak_bytes, memory.resident_bytes, memory.peak_op, memory.peak_op_text,
                    memory.largest_at_peak);
}

auto fields(MaybeConst<OperatorTotal> auto& total) {
    return std::tie(total.name, total.calls, total.duration_ns);
}

auto fields(MaybeConst<PortShape> auto& shape) {
    return std::tie(shape.port, shape.tensor);
}

auto fields(MaybeConst<Statistics> auto& statistics) {
    return std::tie(statistics.backward_ops, statistics.state_bytes, statistics.inputs, statistics.outputs,
                    statistics.operators, statistics.schedule, statistics.memory, statistics.slack_ns,
                    statistics.live_bytes, statistics.alive_at_peak);
}

}  // namespace graphstep
