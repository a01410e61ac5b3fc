#pragma once

#include "core/log/event.h"
#include "core/log/symbol_fields.h"

// The stored fields of events, in the order of the file format. See codec.h.
namespace graphstep {

constexpr RangeKind last_value(RangeKind /*any*/) {
    return RangeKind::step;
}

constexpr Synchronize::Scope last_value(Synchronize::Scope /*any*/) {
    return Synchronize::Scope::device;
}

constexpr Gap::Cause last_value(Gap::Cause /*any*/) {
    return Gap::Cause::own_failure;
}

constexpr ValueRead::Kind last_value(ValueRead::Kind /*any*/) {
    return ValueRead::Kind::random;
}

constexpr StateChanged::Kind last_value(StateChanged::Kind /*any*/) {
    return StateChanged::Kind::made_by_lookup;
}

constexpr CaptureCall::Kind last_value(CaptureCall::Kind /*any*/) {
    return CaptureCall::Kind::compile;
}

constexpr CompileDecision::Kind last_value(CompileDecision::Kind /*any*/) {
    return CompileDecision::Kind::unlisted_size;
}

constexpr CompiledWork::Phase last_value(CompiledWork::Phase /*any*/) {
    return CompiledWork::Phase::copying_inputs;
}

constexpr NonFiniteResult::Origin last_value(NonFiniteResult::Origin /*any*/) {
    return NonFiniteResult::Origin::input;
}

auto fields(MaybeConst<StreamInfo> auto& stream) {
    return std::tie(stream.device, stream.is_default);
}

auto fields(MaybeConst<LogSymbols> auto& names) {
    return std::tie(names.symbols, names.streams, names.threads);
}

auto fields(MaybeConst<ByteRange> auto& range) {
    return std::tie(range.allocation, range.offset, range.bytes, range.element_bytes, range.sizes,
                    range.strides, range.argument, range.is_selected);
}

auto fields(MaybeConst<OpLaunch> auto& op) {
    return std::tie(op.operator_id, op.stream, op.graph, op.reads, op.writes, op.is_pointwise, op.dims,
                    op.numbers);
}

auto fields(MaybeConst<Allocate> auto& allocate) {
    return std::tie(allocate.allocation, allocate.address, allocate.bytes, allocate.stream, allocate.pool);
}

auto fields(MaybeConst<Free> auto& free) {
    return std::tie(free.allocation);
}

auto fields(MaybeConst<RecordStream> auto& record) {
    return std::tie(record.allocation, record.stream);
}

auto fields(MaybeConst<EventRecord> auto& record) {
    return std::tie(record.event, record.stream);
}

auto fields(MaybeConst<EventWait> auto& wait) {
    return std::tie(wait.event, wait.stream);
}

auto fields(MaybeConst<Synchronize> auto& wait) {
    return std::tie(wait.scope, wait.stream, wait.event);
}

auto fields(MaybeConst<CaptureBegin> auto& begin) {
    return std::tie(begin.graph, begin.stream, begin.is_emulated);
}

auto fields(MaybeConst<GraphMemory> auto& memory) {
    return std::tie(memory.allocation, memory.name, memory.op, memory.stack, memory.is_input,
                    memory.is_output, memory.gradient_of, memory.weight);
}

auto fields(MaybeConst<CaptureEnd> auto& end) {
    return std::tie(end.graph, end.file, end.error, end.is_refused, end.memory);
}

auto fields(MaybeConst<Replay> auto& replay) {
    return std::tie(replay.graph, replay.stream, replay.forward_graph, replay.forward_replay);
}

auto fields(MaybeConst<RangeBegin> auto& range) {
    return std::tie(range.kind, range.name);
}

auto fields(MaybeConst<RangeEnd> auto& range) {
    return std::tie(range.kind);
}

auto fields(MaybeConst<VariableRebound> auto& variable) {
    return std::tie(variable.graph, variable.name, variable.from, variable.to, variable.is_alike,
                    variable.is_captured_view);
}

auto fields(MaybeConst<OutputRead> auto& read) {
    return std::tie(read.graph, read.taken_at, read.events_before);
}

auto fields(MaybeConst<OptimizerSetting> auto& setting) {
    return std::tie(setting.graph, setting.group, setting.name, setting.value);
}

auto fields(MaybeConst<ReplayArguments> auto& arguments) {
    return std::tie(arguments.graph, arguments.shapes);
}

auto fields(MaybeConst<CompileDecision> auto& decision) {
    return std::tie(decision.region, decision.reason, decision.kind, decision.is_only_for_lack_of_gpu,
                    decision.function);
}

auto fields(MaybeConst<CompiledFunction> auto& function) {
    return std::tie(function.function, function.name, function.wants_graphs);
}

auto fields(MaybeConst<CompiledWork> auto& work) {
    return std::tie(work.function, work.phase);
}

auto fields(MaybeConst<CompiledRecording> auto& recording) {
    return std::tie(recording.graph, recording.function, recording.parent, recording.name);
}

auto fields(MaybeConst<CompiledOutputUse> auto& use) {
    return std::tie(use.graph, use.made_at, use.overwritten_at, use.is_gradient, use.raises, use.is_saved);
}

auto fields(MaybeConst<OutOfBounds> auto& access) {
    return std::tie(access.message);
}

auto fields(MaybeConst<UncaughtException> auto& exception) {
    return std::tie(exception.type, exception.message, exception.rank, exception.is_from_launcher);
}

auto fields(MaybeConst<Gap> auto& gap) {
    return std::tie(gap.cause, gap.missing, gap.message, gap.fix);
}

auto fields(MaybeConst<Uninitialized> auto& memory) {
    return std::tie(memory.allocation, memory.bytes);
}

auto fields(MaybeConst<UnseenWrite> auto& write) {
    return std::tie(write.allocation);
}

auto fields(MaybeConst<EventDestroy> auto& destroy) {
    return std::tie(destroy.event);
}

auto fields(MaybeConst<GraphDestroy> auto& destroy) {
    return std::tie(destroy.graph);
}

auto fields(MaybeConst<CudaError> auto& error) {
    return std::tie(error.message);
}

auto fields(MaybeConst<ValueRead> auto& read) {
    return std::tie(read.graph, read.variable, read.name, read.value, read.kind, read.decides_branch);
}

auto fields(MaybeConst<ValueChanged> auto& change) {
    return std::tie(change.graph, change.variable, change.value, change.is_restored);
}

auto fields(MaybeConst<StateChanged> auto& change) {
    return std::tie(change.graph, change.kind, change.name, change.from, change.to, change.last_line,
                    change.is_variable);
}

auto fields(MaybeConst<CaptureCall> auto& call) {
    return std::tie(call.graph, call.kind);
}

auto fields(MaybeConst<GraphPort> auto& port) {
    return std::tie(port.name, port.shape);
}

auto fields(MaybeConst<GraphPorts> auto& ports) {
    return std::tie(ports.graph, ports.inputs, ports.outputs);
}

auto fields(MaybeConst<ReplayOutputs> auto& outputs) {
    return std::tie(outputs.graph, outputs.replay, outputs.outputs);
}

auto fields(MaybeConst<NonFiniteResult> auto& found) {
    return std::tie(found.graph, found.replay, found.replayed_at, found.result, found.has_nans, found.origin,
                    found.op, found.op_name, found.is_backward, found.nans, found.infinities,
                    found.is_from_infinity, found.input, found.allocation, found.written_at,
                    found.is_in_float16_gradients);
}

auto fields(MaybeConst<ReplayNotKept> auto& lost) {
    return std::tie(lost.graph, lost.replay, lost.message);
}

auto fields(MaybeConst<Event> auto& event) {
    return std::tie(event.time_ns, event.thread, event.stack, event.what);
}

}  // namespace graphstep
