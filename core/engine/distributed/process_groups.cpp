#include "core/engine/distributed/process_groups.h"

#if GRAPHSTEP_TORCH_DISTRIBUTED

#include <spdlog/fmt/ranges.h>
#include <torch/csrc/distributed/c10d/GroupRegistry.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "core/base/clock.h"
#include "core/base/scope_exit.h"
#include "core/engine/compat/interception.h"
#include "core/engine/distributed/imitated_values.h"
#include "core/engine/distributed/nccl_stream.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/each_tensor.h"
#include "core/engine/values/own_work.h"

namespace graphstep {
namespace {

/// An operator and its arguments, without the tensors and the group, which they would keep alive.
struct SavedCall {
    c10::OperatorHandle handle;
    torch::jit::Stack arguments;
};

struct Watch {
    CollectiveHooks hooks;
    std::mutex mutex;
    std::map<std::string, SavedCall> saved_calls;
    WorkHandle latest;
    std::atomic<int> calls_under_way = 0;
};

/// Never destroyed, since it holds what must not outlive the interpreter.
Watch& watch() {
    static auto* const state = new Watch;
    return *state;
}

/// A collective that is recorded where the program waits for it, since waiting any sooner could deadlock.
class DeferredWork : public ForwardedWork {
public:
    DeferredWork(WorkHandle real, CollectiveCall call)
        : ForwardedWork(std::move(real)), call_(std::move(call)) {}

    bool wait(std::chrono::milliseconds timeout) override {
        bool completed = false;
        const auto wait_for_real = [&] { completed = real_->wait(timeout); };
        if (!record(wait_for_real)) {
            wait_for_real();
        }
        return completed;
    }
    /// Nothing says when a future is waited for.
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
        c10::intrusive_ptr<c10::ivalue::Future> future = real_->getFuture();
        record([&] { real_->wait(); });
        return future;
    }

private:
    bool record(const std::function<void()>& wait_for_real) {
        Recorder* const recorder = Recorder::active();
        if (recorder == nullptr || std::exchange(recorded_, true)) {
            return false;
        }
        record_collective(*recorder, call_, wait_for_real);
        return true;
    }

    CollectiveCall call_;
    bool recorded_ = false;
};

/// "reduce_scatter" for `_reduce_scatter_base_`, and empty for what is no collective.
std::string kind_of(const c10::OperatorHandle& handle) {
    const auto joined = [](std::string name) {
        std::erase(name, '_');
        return name;
    };
    const std::string name = joined(handle.operator_name().name);
    // Longer kinds come before those that they hold.
    const auto* const kind = std::ranges::find_if(
        collective_kinds, [&](const char* known) { return name.find(joined(known)) != std::string::npos; });
    return kind != collective_kinds.end() && handle.schema().argumentIndexWithName("process_group") ? *kind
                                                                                                    : "";
}

std::vector<at::Tensor> collective_tensors(const c10::IValue& value) {
    std::vector<at::Tensor> tensors;
    if (value.isTensor()) {
        return {value.toTensor()};
    }
    for (const c10::IValue& element : value.toListRef()) {
        std::ranges::move(collective_tensors(element), std::back_inserter(tensors));
    }
    return tensors;
}

/// A value laid out as `shape` is, whose tensors `next` gives.
c10::IValue with_tensors(const c10::IValue& shape, const std::function<at::Tensor()>& next) {
    if (shape.isTensor()) {
        return next();
    }
    c10::impl::GenericList list(shape.toList().elementType());
    for (const c10::IValue& element : shape.toListRef()) {
        list.push_back(with_tensors(element, next));
    }
    return list;
}

std::string reduction_name(const c10::IValue& value) {
    constexpr std::array names{"sum", "avg", "product", "min", "max", "band", "bor", "bxor", "premul_sum"};
    const std::size_t number = value.toCustomClass<c10d::ReduceOp>()->op_;
    return number < names.size() ? names.at(number) : "other";
}

CollectiveCall describe_call(const c10::OperatorHandle& handle, std::span<const c10::IValue> arguments,
                             const c10d::ProcessGroup& group) {
    CollectiveCall call{{kind_of(handle), group.getGroupName(), watch().hooks.ranks_of(group.getGroupName())},
                        handle.operator_name().name,
                        collective_tensors(arguments[0]),
                        collective_tensors(arguments[group_position(handle) - 1])};
    Exchange& exchange = call.exchange;
    while (std::ssize(exchange.ranks) < group.getSize()) {
        exchange.ranks.push_back(std::ssize(exchange.ranks));
    }
    std::int64_t peer = no_id;
    for (std::size_t position = 0; const c10::Argument& parameter : handle.schema().arguments()) {
        const std::string& name = parameter.name();
        const c10::IValue& value = arguments[position++];
        if (name == "reduce_op") {
            exchange.reduction = reduction_name(value);
        } else if (name == "root_rank" || name == "src" || name == "dst") {
            peer = value.toInt();
        } else if (name == "tag") {
            call.call += fmt::format(" tag={}", value.toInt());
        } else if (name.ends_with("split_sizes") && !value.toListRef().empty()) {
            call.call += fmt::format(" {}={}", name, value.toIntVector());
        }
    }
    if (peer >= 0 && peer < std::ssize(exchange.ranks)) {
        exchange.peer = static_cast<int>(exchange.ranks[peer]);
    }
    const bool gives = exchange.kind == "send" || (exchange.kind == "broadcast" && peer == group.getRank());
    if (gives || exchange.kind == "barrier") {
        call.outputs.clear();
    }
    if (!gives && (exchange.kind == "recv" || exchange.kind == "broadcast" || exchange.kind == "barrier")) {
        call.inputs.clear();
    }
    return call;
}

std::string recipe_key(const CollectiveCall& call) {
    return fmt::format("{}|{}|{}|{}|{}|{}", call.call, call.exchange.group, call.exchange.reduction,
                       call.exchange.peer, call.outputs.size(), call.inputs.size());
}

void keep_recipe(const CollectiveCall& call, const c10::OperatorHandle& handle,
                 std::span<const c10::IValue> arguments) {
    SavedCall saved_call{handle, {arguments.begin(), arguments.end()}};
    const int group = group_position(handle);
    for (int position = 0; position < group && call.exchange.kind != "barrier"; ++position) {
        saved_call.arguments[position] = with_tensors(arguments[position], [] { return at::Tensor(); });
    }
    saved_call.arguments[group] = {};
    const std::scoped_lock lock(watch().mutex);
    watch().saved_calls.insert_or_assign(recipe_key(call), std::move(saved_call));
}

void imitate(const CollectiveCall& call, const c10::OperatorHandle& handle, int position,
             torch::jit::Stack& stack) {
    const torch::jit::Stack given = torch::jit::pop(stack, handle.schema().arguments().size());
    const WorkHandle work = launch_on_nccl_stream(handle, given, [&] {
        imitate_result(call.exchange, position, call.outputs, call.inputs);
        return c10::make_intrusive<FinishedWork>(collective_tensors(given.front()), position == 0 ? 1 : 0);
    });
    push_collective_results(handle, given.front(), work, stack);
}

/// gloo's reduce_scatter says that it has ended only once it is waited for.
bool may_be_left_pending(const Exchange& exchange, const c10::OperatorHandle& handle,
                         std::span<const c10::IValue> arguments) {
    return exchange.kind == "recv" || (async_op_of(handle, arguments).value_or(false) &&
                                       exchange.ranks.size() > 1 && exchange.kind != "reduce_scatter");
}

c10::Device collective_device(const c10::OperatorHandle& handle, std::span<const c10::IValue> arguments) {
    c10::Device device = c10::kCPU;
    for (const c10::IValue& argument : arguments.first(group_position(handle))) {
        each_tensor(argument, [&](const at::Tensor& tensor) { device = tensor.device(); });
    }
    return device;
}

/// Keeping the work would keep its tensors from being freed. Asking NCCL's could break a capture.
WorkHandle without_tensors_if_ended(const WorkHandle& work) {
    return work && (virtual_gpu() != nullptr || watch().hooks.imitating) && work->isCompleted()
               ? WorkHandle(c10::make_intrusive<FinishedWork>(std::vector<at::Tensor>(), 0))
               : work;
}

/// The program may have left this wait out, so it must not show in the log.
void wait_for_recorder(const WorkHandle& work) {
    if (const Unwatched own_wait; work) {
        work->wait();
    }
}

void on_collective(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const c10::DispatchKeySet below =
        keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);
    const std::span arguments = std::span(*stack).last(handle.schema().arguments().size());
    const CollectiveHooks& hooks = watch().hooks;
    // A back end's own copies are kept safe by calls that no hook reports.
    const OwnWork unlogged;
    Recorder* const recorder = Recorder::active();
    const bool records = recorder != nullptr && !recorder->inside_custom_op();
    if (below.has_backend(c10::BackendComponent::MetaBit) || !(records || hooks.on_call || hooks.imitating)) {
        handle.redispatchBoxed(below, stack);
        return;
    }
    const auto group = arguments[group_position(handle)].toCustomClass<c10d::ProcessGroup>();
    const CollectiveCall call = describe_call(handle, arguments, *group);
    if (hooks.on_call) {
        hooks.on_call(call);
    }
    WorkHandle work;
    const auto start = [&] {
        const Intercepting inside_kernel(false);
        ++watch().calls_under_way;
        const ScopeExit leave([] { --watch().calls_under_way; });
        hooks.around_launch(call, collective_device(handle, arguments), [&] {
            hooks.imitating ? imitate(call, handle, group->getRank(), *stack)
                            : handle.redispatchBoxed(below, stack);
        });
        work = returned_work(handle, *stack);
        WorkHandle latest = hooks.on_call ? without_tensors_if_ended(work) : WorkHandle();
        const std::scoped_lock lock(watch().mutex);
        watch().latest.swap(latest);
    };
    if (!records) {
        start();
        return;
    }
    keep_recipe(call, handle, arguments);
    const RecorderOptions& options = recorder->options();
    const bool waits =
        call.exchange.kind != "send" && (options.keeps_values || options.waits_for_collectives);
    if (!waits || hooks.imitating || !may_be_left_pending(call.exchange, handle, arguments)) {
        record_collective(*recorder, call, [&] {
            start();
            wait_for_recorder(waits ? work : WorkHandle());
        });
        return;
    }
    recorder->expect_writes(call.outputs);
    const std::int64_t start_ns = now_ns();
    start();
    // Ranks are aligned on the ends of their collectives, which only a wait shows.
    if (work && (call.exchange.kind == "recv" || !ends_soon(*work))) {
        stack->back() = WorkHandle(c10::make_intrusive<DeferredWork>(work, call));
        return;
    }
    record_collective(*recorder, call, [&] { wait_for_recorder(work); });
    recorder->backdate_last_op(start_ns);
}

}  // namespace

void watch_collectives(CollectiveHooks hooks) {
    watch().hooks = std::move(hooks);
    static std::once_flag registered;
    std::call_once(registered, [] {
        c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
        static auto* const registrations = new std::vector<c10::RegistrationHandleRAII>;
        for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
            const std::optional<c10::OperatorHandle> handle =
                name.name.starts_with("c10d::") ? dispatcher.findSchema(name) : std::nullopt;
            // Every call passes this key, and these operators have no use for it.
            if (handle && !kind_of(*handle).empty()) {
                registrations->push_back(
                    dispatcher.registerImpl(name, c10::DispatchKey::BackendSelect,
                                            c10::KernelFunction::makeFromBoxedFunction<&on_collective>(),
                                            std::nullopt, nullptr, "graphstep"));
            }
        }
    });
}

void repeat_collective(const CollectiveCall& call) {
    auto [handle, stack] = [&] {
        const std::scoped_lock lock(watch().mutex);
        return watch().saved_calls.at(recipe_key(call));
    }();
    const int group = group_position(handle);
    for (int position = 0; position < group && call.exchange.kind != "barrier"; ++position) {
        const bool is_output = position == 0 && (group == 2 || !call.outputs.empty());
        auto tensor = (is_output ? call.outputs : call.inputs).begin();
        stack[position] = with_tensors(stack[position], [&] { return *tensor++; });
    }
    stack[group] = c10d::resolve_process_group(call.exchange.group);
    const DirectDispatch direct;
    handle.callBoxed(stack);
    if (const WorkHandle work = returned_work(handle, stack)) {
        work->wait();
    }
}

std::optional<bool> collective_is_pending() {
    const std::scoped_lock lock(watch().mutex);
    if (watch().calls_under_way > 0) {
        return true;
    }
    return watch().latest ? std::optional(!watch().latest->isCompleted()) : std::nullopt;
}

void forget_latest_collective() {
    WorkHandle latest;
    const std::scoped_lock lock(watch().mutex);
    watch().latest.swap(latest);
}

}  // namespace graphstep

#else

// This PyTorch was built without torch.distributed, so there is nothing to watch.
namespace graphstep {

void watch_collectives(CollectiveHooks /*hooks*/) {}
void repeat_collective(const CollectiveCall& /*call*/) {}
std::optional<bool> collective_is_pending() {
    return false;
}
void forget_latest_collective() {}

}  // namespace graphstep

#endif
