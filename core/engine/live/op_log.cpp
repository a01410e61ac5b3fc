// Each operator gets a kernel on the BackendSelect key. Every thread passes that key, and it lies below
// autograd, autocast, functorch and tensor subclasses, so the ops that get there are the ones that really
// run.

#include "core/engine/live/op_log.h"

#include "core/engine/compat/new_operators.h"
#include "core/engine/live/device_watch.h"
#include "core/engine/live/output_watch.h"
#include "core/engine/values/each_tensor.h"
#include "core/engine/values/memory.h"
#include "core/engine/values/own_work.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

constexpr c10::DispatchKey logging_key = c10::DispatchKey::BackendSelect;

/// A tracer's tensors, which stand for others.
bool is_placeholder(const c10::IValue& value) {
    bool found = false;
    each_tensor(value, [&](const at::Tensor& tensor) {
        const c10::DispatchKeySet keys = tensor.key_set();
        found |= keys.has(c10::DispatchKey::Python) || keys.has_backend(c10::BackendComponent::MetaBit);
    });
    return found;
}

/// Collects what one op reads and writes.
class LaunchBuilder {
public:
    explicit LaunchBuilder(DeviceWatch& watch) : watch_(watch) {}

    void add(const c10::IValue& value, bool is_read, bool is_written) {
        each_tensor(value, [&](const at::Tensor& tensor) {
            device_ = tensor.is_cuda() && !device_.is_cuda() ? tensor.device() : device_;
            if (is_opaque(tensor) || tensor.numel() == 0) {
                return;
            }
            const ByteRange range = watch_.range_of(tensor);
            if (is_read) {
                launch_.reads.push_back(range);
            }
            // An op that works in place also returns what it has written.
            if (is_written && (is_read || std::ranges::count(launch_.writes, range) == 0)) {
                launch_.writes.push_back(range);
            }
        });
    }

    OpLaunch finish(OperatorId called) && {
        launch_.operator_id = called;
        std::tie(launch_.stream, launch_.graph) = watch_.launch_target(device_);
        return std::move(launch_);
    }

private:
    DeviceWatch& watch_;
    c10::Device device_{c10::kCPU};
    OpLaunch launch_;
};

class LoggingKernel : public c10::OperatorKernel {
public:
    LoggingKernel(OperatorInfo info, std::optional<c10::SafeKernelFunction> displaced)
        : info_(std::move(info)), displaced_(std::move(displaced)) {}

    void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
        const auto run = [&] {
            displaced_ ? displaced_->callBoxed(handle, keys, stack)
                       : handle.redispatchBoxed(
                             keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, logging_key), stack);
        };
        DeviceWatch* const watch = OwnWork::is_under_way() ? nullptr : DeviceWatch::current();
        // A custom operator may have been defined again with other parameters.
        if (watch == nullptr || handle.schema().arguments().size() != info_.parameters.size() ||
            handle.schema().returns().size() != info_.results) {
            return run();
        }
        const std::span<const c10::IValue> arguments = std::span(*stack).last(info_.parameters.size());
        if (std::ranges::any_of(arguments, is_placeholder)) {
            return run();
        }
        log_every_op();
        watch->reclaim_hooks();
        if (info_.description.name == "aten::record_stream") {
            return log_record_stream(*watch, arguments), run();
        }
        if (!runs_whole(info_, handle,
                        keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, logging_key), *stack)) {
            return run();
        }
        const WatchedOp watched(watch->log, info_, arguments);
        LaunchBuilder launch(*watch);
        if (!info_.aliases) {
            add_arguments(launch, arguments);
        }
        const DeviceWatch::HeldWaits waits(*watch);
        {
            // A custom operator's schema may not tell all, so the ops that it runs are logged too.
            std::optional<OwnWork> inside_kernel;
            if (info_.built_in) {
                inside_kernel.emplace();
            }
            run();
        }
        const std::span<const c10::IValue> results = std::span(*stack).last(info_.results);
        watched.note_views(results);
        if (!info_.aliases && std::ranges::none_of(results, is_placeholder)) {
            for (std::size_t index = 0; index < results.size(); ++index) {
                launch.add(results[index], false, true);
            }
            watch->log.append(std::move(launch).finish(id_in(watch->log)));
        }
    }

private:
    void add_arguments(LaunchBuilder& launch, std::span<const c10::IValue> arguments) const {
        const bool flag = info_.hidden_write_flag != no_id && arguments[info_.hidden_write_flag].toBool();
        for (std::size_t position = 0; position < arguments.size(); ++position) {
            const OperatorInfo::Parameter& parameter = info_.parameters[position];
            launch.add(arguments[position], parameter.read,
                       parameter.written || (parameter.written_if_flag && flag));
        }
    }

    static void log_record_stream(DeviceWatch& watch, std::span<const c10::IValue> arguments) {
        if (const at::Tensor& tensor = arguments[0].toTensor(); !is_opaque(tensor)) {
            watch.log.append(
                RecordStream{watch.range_of(tensor).allocation, watch.stream_id(arguments[1].toStream())});
        }
    }

    OperatorId id_in(ProcessLog& log) {
        const std::scoped_lock lock(mutex_);
        if (std::exchange(log_, &log) != &log) {
            info_.id = log.add_operator(info_.description);
        }
        return info_.id;
    }

    OperatorInfo info_;
    const std::optional<c10::SafeKernelFunction> displaced_;
    std::mutex mutex_;
    /// The log that `info_.id` is from.
    const ProcessLog* log_ = nullptr;
};

bool takes_tensors(const c10::FunctionSchema& schema) {
    return std::ranges::any_of(schema.arguments(), [](const c10::Argument& argument) {
        return argument.type()->str().find("Tensor") != std::string::npos;
    });
}

void add_logging_kernel(const c10::OperatorHandle& handle) {
    const std::string& name = handle.operator_name().name;
    OperatorInfo info = describe_operator(handle);
    const bool is_made_of_others = info.composite && !handle.hasKernelForDispatchKey(c10::DispatchKey::CPU) &&
                                   !handle.hasKernelForDispatchKey(c10::DispatchKey::CUDA);
    // Collectives have a kernel of ours on this key already, and a custom operator without tensors may get
    // one of torch.library's.
    if (is_made_of_others || (info.allocates && !info.aliases) ||
        (info.ignored && name != "aten::record_stream") || name.starts_with("c10d::") ||
        is_collective(info.description) || (!info.built_in && !takes_tensors(handle.schema()))) {
        return;
    }
    register_for_good(handle, logging_key,
                      c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<LoggingKernel>(
                          std::move(info), kernel_on_key(handle, logging_key))));
}

}  // namespace

void log_every_op() {
    static auto* const operators = new NewOperators;
    if (operators->has_any()) {
        operators->for_each(add_logging_kernel);
    }
}

}  // namespace graphstep
