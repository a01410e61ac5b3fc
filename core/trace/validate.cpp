#include "core/trace/validate.h"

#include <algorithm>
#include <functional>
#include <span>

#include "core/base/error.h"

namespace graphstep {
namespace {

/// Far above any real size or time, and any real total of them. Adding a few totals cannot overflow.
constexpr std::int64_t largest_quantity = std::int64_t{1} << 50;
constexpr std::int64_t largest_total = std::int64_t{1} << 60;
constexpr int deepest_call = 1000;

void require(bool holds, const char* what) {
    if (!holds) {
        throw InputError("{} is out of range", what);
    }
}

void require_id(std::int64_t id, std::size_t count, const char* what) {
    require(id >= 0 && static_cast<std::size_t>(id) < count, what);
}

void require_optional_id(std::int64_t id, std::size_t count, const char* what) {
    if (id != no_id) {
        require_id(id, count, what);
    }
}

void require_quantity(std::int64_t value, const char* what) {
    require_id(value, largest_quantity, what);
}

void validate(const Interval& time) {
    require_quantity(time.start_ns, "a time");
    require_quantity(time.duration_ns, "a duration");
}

/// For rows whose own quantities have been checked.
void require_total(const auto& rows, const auto& quantity_of, const char* what) {
    std::int64_t total = 0;
    for (const auto& row : rows) {
        total += std::invoke(quantity_of, row);
        require(total < largest_total, what);
    }
}

void validate(const ChunkedVector<Interval>& times, const char* total) {
    for (const Interval& time : times) {
        validate(time);
    }
    require_total(times, &Interval::duration_ns, total);
}

void validate(const Run& run, const Tensor& tensor) {
    require_id(tensor.storage, run.storages.size(), "a tensor's storage");
    require_quantity(tensor.offset, "a tensor's offset");
    require(run.storages[tensor.storage].opaque || tensor.sizes.size() == tensor.strides.size(),
            "a tensor's rank");
    double elements = 1;
    for (const std::int64_t size : tensor.sizes) {
        require_quantity(size, "a tensor's size");
        elements *= static_cast<double>(std::max<std::int64_t>(size, 1));
    }
    require(elements < 0x1p62, "a tensor's element count");
    for (const std::int64_t stride : tensor.strides) {
        require_quantity(stride, "a tensor's stride");
    }
}

void validate(const Run& run, const Argument::List& arguments) {
    for (const Argument& argument : arguments) {
        if (const auto* tensor = argument.as<TensorRef>()) {
            require_optional_id(tensor->id, run.tensors.size(), "an op's tensor");
        } else if (const auto* list = argument.as<Argument::List>()) {
            validate(run, *list);
        }
    }
}

void validate(const Symbols& symbols, const Run& run, OpId id) {
    const Op& op = run.ops[id];
    require_id(op.operator_id, symbols.operators.size(), "an op's operator");
    require(op.arguments.size() == symbols.operators[op.operator_id].parameters.size(),
            "an op's argument count");
    require_optional_id(op.stack, symbols.stacks.size(), "an op's stack");
    require_optional_id(op.call, run.calls.size(), "an op's module call");
    require_optional_id(op.forward_op, id, "an op's forward op");
    require_optional_id(op.generator, run.generators.size(), "an op's generator");
    validate(run, op.arguments);
    validate(run, op.results);
    for (const auto* storages : {&op.reads, &op.writes}) {
        for (const StorageId storage : *storages) {
            require_id(storage, run.storages.size(), "an op's storage");
        }
    }
}

void validate_calls(const Symbols& symbols, const Run& run) {
    std::vector<int> depths;
    for (const ModuleCall& call : run.calls) {
        require_optional_id(call.parent, depths.size(), "a module call's parent");
        depths.push_back(call.parent == no_id ? 0 : depths[call.parent] + 1);
        require(depths.back() < deepest_call, "the depth of module calls");
        require_id(call.module, symbols.modules.size(), "a module call's module");
        require_id(call.end_op, run.ops.size() + 1, "a module call's end");
        require_id(call.first_op, call.end_op + 1, "a module call's start");
        for (const TensorId output : call.outputs) {
            require_id(output, run.tensors.size(), "a module's output");
        }
    }
}

void validate_run(const Symbols& symbols, const Run& run) {
    for (const Storage& storage : run.storages) {
        require_quantity(storage.bytes, "a storage's size");
        require_optional_id(storage.first_op, run.ops.size(), "a storage's first op");
    }
    for (const Tensor& tensor : run.tensors) {
        validate(run, tensor);
    }
    validate_calls(symbols, run);
    for (OpId op = 0; op < std::ssize(run.ops); ++op) {
        validate(symbols, run, op);
    }
    require_total(run.storages, &Storage::bytes, "the total of a run's memory");
    for (const Variable& variable : run.variables) {
        require_optional_id(variable.tensor, run.tensors.size(), "a variable's tensor");
        require_id(variable.position, run.ops.size() + 1, "a variable's position");
        require_id(variable.stack, symbols.stacks.size(), "a variable's stack");
    }
    require(run.times.size() == run.ops.size(), "the number of a run's times");
    validate(run.times, "the total of a run's times");
    for (const NonFiniteSource& source : run.non_finite) {
        require_id(source.op, run.ops.size(), "a NaN's op");
    }
    for (const HostEvent& event : run.events) {
        require_id(event.position, run.ops.size() + 1, "an event's position");
        require_optional_id(event.tensor, run.tensors.size(), "an event's tensor");
        require_optional_id(event.stack, symbols.stacks.size(), "an event's stack");
        require_optional_id(event.call, run.calls.size(), "an event's module call");
    }
    for (const auto* ports : {&run.inputs, &run.outputs}) {
        for (const Port& port : *ports) {
            require_id(port.tensor, run.tensors.size(), "an input or output");
        }
    }
}

void validate_replays(const Capture& capture, const ChunkedVector<Op>& captured_ops) {
    const std::size_t ops = captured_ops.size();
    for (const ReplayCheck& check : capture.replay_checks) {
        require_optional_id(check.values.interrupted_op, ops, "a replay's op");
        for (const OpError& error : check.values.ops) {
            require_id(error.op, ops, "a mismatch's op");
        }
        for (const OperandError& error : check.values.operands) {
            require_id(error.op, ops, "a mismatch's op");
        }
        for (const OutputError& error : check.values.outputs) {
            require(error.distances.size() == error.magnitudes.size(), "the number of an output's errors");
        }
    }
    const ReplayTiming& timing = capture.replay_timing;
    require(timing.ops.size() == (timing.replays == 0 ? 0 : ops) || (capture.on_gpu() && timing.ops.empty()),
            "the number of replay times");
    validate(timing.ops, "the total of a replay's times");
    const StreamTiming& threaded = timing.threaded;
    const auto tasks =
        threaded.time.runs == 0 ? 0 : std::ranges::count(captured_ops, OpKind::work, &Op::kind);
    require(std::ssize(threaded.tasks) == (capture.on_gpu() ? 0 : tasks) &&
                std::ssize(threaded.stream_of) == tasks,
            "the number of stream times");
    validate(threaded.tasks, "the total of a replay's times");
    for (const int stream : threaded.stream_of) {
        require_id(stream, threaded.stream_of.size(), "a task's stream");
    }
}

void validate_gpu(const Capture& capture, std::size_t ops) {
    const GpuReport& gpu = capture.gpu;
    const int captured = capture.captured_run();
    require((gpu.nodes.empty() && gpu.events.empty() && gpu.trials.empty()) ||
                (captured != no_id && capture.main_run == captured),
            "the run of a graph");
    require(std::ranges::is_sorted(gpu.nodes, {}, &CudaNode::op), "the order of a graph's nodes");
    for (std::size_t id = 0; id < gpu.nodes.size(); ++id) {
        require_id(gpu.nodes[id].op, ops, "a node's op");
        for (const KernelId need : gpu.nodes[id].needs) {
            require_id(need, id, "a node's dependency");
        }
    }
    for (const GpuEvent& event : gpu.events) {
        validate(event.time);
        require_optional_id(event.op, ops, "an event's op");
        require_optional_id(event.node, gpu.nodes.size(), "an event's node");
        if (event.kind != GpuEventKind::host_call) {
            require_id(event.stream, gpu.events.size(), "an event's stream");
        }
    }
    require_total(
        gpu.events, [](const GpuEvent& event) { return event.time.duration_ns; },
        "the total of a GPU's times");
    for (const GraphTrial& trial : gpu.trials) {
        require_optional_id(trial.error_place.op, ops, "a capture error's op");
        require(captured + trial.replays.size() <= capture.runs.size(), "the number of a graph's replays");
    }
    for (const CapturePlace& uncaptured : gpu.uncaptured_ops) {
        require_optional_id(uncaptured.op, ops, "an op outside the capture");
    }
    for (const UnrecordedWork& work : gpu.unrecorded) {
        require_optional_id(work.after.op, ops, "the op before unrecorded work");
    }
    for (const GraphRace& race : gpu.races) {
        require_optional_id(race.earlier.op, ops, "an op in a race");
        require_optional_id(race.later.op, ops, "an op in a race");
    }
    require_optional_id(gpu.fault.run, capture.runs.size(), "a fault's run");
}

}  // namespace

void validate(const Symbols& symbols, std::size_t first_stack) {
    for (std::size_t node = first_stack; node < symbols.stacks.size(); ++node) {
        require_optional_id(symbols.stacks[node].parent, node, "a stack's parent");
        require_id(symbols.stacks[node].frame, symbols.frames.size(), "a stack's frame");
    }
}

void validate_without_rows(const Capture& capture) {
    validate(capture.symbols);
    require_optional_id(capture.main_run, capture.runs.size(), "the main run");
    for (const Run& run : capture.runs) {
        require_quantity(run.duration_ns, "a run's duration");
    }
    for (const Finding& finding : capture.findings) {
        require_optional_id(finding.run, capture.runs.size(), "a finding's run");
        require_optional_id(finding.op, finding.run == no_id ? 0 : capture.runs[finding.run].ops.size(),
                            "a finding's op");
    }
    for (const ReplayCheck& check : capture.replay_checks) {
        require_id(check.run, capture.runs.size(), "a replay's run");
    }
    for (std::int64_t previous = 0; const KeptReplay& kept : capture.kept_replays) {
        require(kept.number > std::exchange(previous, kept.number) && capture.main_run != no_id,
                "the number of a kept replay");
    }
    if (capture.failure) {
        require_optional_id(capture.failure->run, capture.runs.size(), "a failure's run");
    }
    const ReplayTiming& timing = capture.replay_timing;
    for (const std::int64_t time : {timing.duration_ns, timing.threaded.time.median_ns}) {
        require_quantity(time, "a replay's duration");
    }
    require_quantity(timing.eager.median_ns, "a call's duration");
}

void validate(const Capture& capture) {
    validate_without_rows(capture);
    for (const Run& run : capture.runs) {
        validate_run(capture.symbols, run);
    }
    const int captured = capture.captured_run();
    const ChunkedVector<Op> captured_ops =
        captured == no_id ? ChunkedVector<Op>() : capture.runs[captured].ops;
    validate_replays(capture, captured_ops);
    validate_gpu(capture, captured_ops.size());
}

}  // namespace graphstep
