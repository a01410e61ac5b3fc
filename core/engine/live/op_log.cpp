// Each operator gets a kernel on the BackendSelect key. Every thread passes that key, and it lies below
// autograd, autocast, functorch and tensor subclasses, so the ops that get there are the ones that really
// run.

#include "core/engine/live/op_log.h"

#include "core/engine/compat/new_operators.h"
#include "core/engine/compiled/kernel_operators.h"
#include "core/engine/live/collective_log.h"
#include "core/engine/live/compiled_outputs.h"
#include "core/engine/live/launch_builder.h"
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

class LoggingKernel : public c10::OperatorKernel {
public:
    LoggingKernel(OperatorInfo info, const c10::OperatorHandle& handle)
        : info_(std::move(info)),
          parameters_(info_, handle),
          displaced_(kernel_on_key(handle, logging_key)) {}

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
        note_use_of_compiled_outputs(watch->log, arguments,
                                     info_.aliases ? OutputUse::view : OutputUse::values);
        const WatchedOp watched(watch->log, info_, arguments);
        std::optional<LaunchBuilder> launch;
        if (!info_.aliases && !info_.allocates) {
            launch.emplace(*watch, info_, parameters_, arguments);
            if (info_.description.kernel) {
                narrow_to_reach(handle, arguments, launch->so_far());
            }
        }
        const DeviceWatch::HeldWaits waits(*watch);
        const std::int64_t collectives_before = asynchronous_collectives();
        try {
            // A custom operator's schema may not tell all, so the ops that it runs are logged too.
            std::optional<OwnWork> inside_kernel;
            if (info_.built_in) {
                inside_kernel.emplace();
            }
            run();
        } catch (const c10::Error& error) {
            watch->note_error(error.msg());
            throw;
        }
        const std::span<const c10::IValue> results = std::span(*stack).last(info_.results);
        watched.note_views(results);
        // A custom operator that leaves a collective under way has not written its results on this stream.
        if (info_.aliases || std::ranges::any_of(results, is_placeholder) ||
            asynchronous_collectives() != collectives_before) {
            return;
        }
        if (launch) {
            std::move(*launch).finish(id_in(watch->log), results);
        } else {
            watch->note_uninitialized(results.front().toTensor());
        }
    }

private:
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
    const LaunchParameters parameters_;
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
    const bool reads_no_values =
        name == "aten::is_set_to" || name == "aten::is_same_size" || name == "aten::is_pinned";
    // Collectives have a kernel of ours on this key already, and a custom operator without tensors may get
    // one of torch.library's.
    if (is_made_of_others || (info.allocates && !info.aliases && name.ends_with("_")) ||
        (info.ignored && name != "aten::record_stream") || reads_no_values || name.starts_with("c10d::") ||
        is_collective(info.description) || (!info.built_in && !takes_tensors(handle.schema()))) {
        return;
    }
    register_for_good(
        handle, logging_key,
        c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<LoggingKernel>(std::move(info), handle)));
}

}  // namespace

void log_every_op() {
    static auto* const operators = new NewOperators;
    if (operators->has_any()) {
        operators->for_each(add_logging_kernel);
    }
}

}  // namespace graphstep
