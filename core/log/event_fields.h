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
    return Gap::Cause::own_warning;
}

auto fields(MaybeConst<StreamInfo> auto& stream) {
    return std::tie(stream.device, stream.is_default);
}

auto fields(MaybeConst<LogSymbols> auto& names) {
    return std::tie(names.symbols, names.streams, names.threads);
}

auto fields(MaybeConst<ByteRange> auto& range) {
    return std::tie(range.allocation, range.offset, range.bytes);
}

auto fields(MaybeConst<OpLaunch> auto& op) {
    return std::tie(op.operator_id, op.stream, op.graph, op.reads, op.writes);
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
    return std::tie(begin.graph, begin.stream);
}

auto fields(MaybeConst<GraphMemory> auto& memory) {
    return std::tie(memory.allocation, memory.name, memory.op, memory.stack, memory.is_input,
                    memory.is_output, memory.gradient_of);
}

auto fields(MaybeConst<CaptureEnd> auto& end) {
    return std::tie(end.graph, end.file, end.error, end.is_refused, end.memory);
}

auto fields(MaybeConst<Replay> auto& replay) {
    return std::tie(replay.graph, replay.stream);
}

auto fields(MaybeConst<RangeBegin> auto& range) {
    return std::tie(range.kind, range.name);
}

auto fields(MaybeConst<RangeEnd> auto& range) {
    return std::tie(range.kind);
}

auto fields(MaybeConst<VariableRebound> auto& variable) {
    return std::tie(variable.graph, variable.name, variable.from, variable.to, variable.is_alike,
                    variable.was_written, variable.is_captured_view);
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

auto fields(MaybeConst<CompileSkip> auto& skip) {
    return std::tie(skip.region, skip.reason, skip.is_partial, skip.is_only_for_lack_of_gpu);
}

auto fields(MaybeConst<UncaughtException> auto& exception) {
    return std::tie(exception.type, exception.message, exception.rank, exception.is_from_launcher);
}

auto fields(MaybeConst<Gap> auto& gap) {
    return std::tie(gap.cause, gap.missing, gap.message, gap.fix);
}

auto fields(MaybeConst<Event> auto& event) {
    return std::tie(event.time_ns, event.thread, event.stack, event.what);
}

}  // namespace graphstep
