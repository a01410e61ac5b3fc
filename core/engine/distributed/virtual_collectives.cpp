#include "core/engine/distributed/virtual_collectives.h"

#if GRAPHSTEP_TORCH_DISTRIBUTED

#include <torch/csrc/distributed/c10d/reducer_timer.hpp>

#include "core/engine/distributed/nccl_stream.h"
#include "core/engine/kernels/device_checks.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/values/each_tensor.h"

namespace graphstep {
namespace {

/// The CPU back end's work, whose results are the caller's own tensors.
class WorkOnAliases : public ForwardedWork {
public:
    WorkOnAliases(WorkHandle real, std::vector<at::Tensor> outputs)
        : ForwardedWork(std::move(real)), outputs_(std::move(outputs)) {}

    std::vector<at::Tensor> result() override { return outputs_; }
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
        return real_->getFuture()->then(
            [outputs = outputs_](c10::ivalue::Future& done) {
                done.waitAndThrow();
                return c10::IValue(outputs);
            },
            c10::ListType::ofTensors());
    }

private:
    std::vector<at::Tensor> outputs_;
};

/// With `holds`, the alias keeps the device's memory allocated, for work that may outlast the call.
c10::IValue on_host(const c10::IValue& value, bool holds) {
    if (value.isTensor() && value.toTensor().is_cuda()) {
        const c10::Storage& storage = value.toTensor().storage();
        const c10::Storage alias = host_alias(storage);
        if (holds) {
            alias.set_data_ptr_noswap({alias.mutable_data(), new c10::Storage(storage),
                                       [](void* held) { delete static_cast<c10::Storage*>(held); },
                                       c10::kCPU});
        }
        return host_alias(value.toTensor(), alias);
    }
    if (!value.isList() || value.isIntList()) {
        return value;
    }
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue& element : value.toListRef()) {
        list.push_back(on_host(element, holds));
    }
    return list;
}

WorkHandle start_on_host(const c10::OperatorHandle& op, torch::jit::Stack stack) {
    const OnHost without_autograd;
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
    return returned_work(op, stack);
}

/// Other work on the virtual GPU has ended when its launch returns. So should a collective, since the program
/// may wait for the device and not for the work. After one that is left pending, so are those that follow it.
bool has_ended_with_peers(const c10::OperatorHandle& op, const torch::jit::Stack& given,
                          const WorkHandle& work) {
    static std::mutex mutex;
    static c10::weak_intrusive_ptr<c10d::Work> left_pending{WorkHandle()};
    const std::optional<bool> is_asynchronous = async_op_of(op, given);
    if (!is_asynchronous.has_value()) {
        return false;
    }
    // gloo's reduce_scatter ends only in its wait.
    if (*is_asynchronous && op.schema().name().find("reduce_scatter") == std::string::npos) {
        std::unique_lock lock(mutex);
        const WorkHandle earlier = left_pending.lock();
        lock.unlock();
        if ((earlier && !earlier->isCompleted()) || !ends_soon(*work)) {
            lock.lock();
            left_pending = work;
            return false;
        }
    }
    work->wait();
    return true;
}

WorkHandle launch_virtual_collective(const c10::OperatorHandle& op, const torch::jit::Stack& given) {
    device::Driver& driver = virtual_gpu()->driver;
    device::Stream& stream = virtual_gpu()->current_stream(find_devices(given).device);
    const bool is_captured =
        with_torch_errors([&] { return driver.launch_mode(stream); }) != device::LaunchMode::at_once;
    torch::jit::Stack aliases;
    for (const c10::IValue& argument : given) {
        aliases.push_back(on_host(argument, !is_captured));
    }
    std::vector<at::Tensor> outputs;
    each_tensor(given.front(), [&](const at::Tensor& tensor) { outputs.push_back(tensor); });

    if (is_captured) {
        const std::string& name = op.schema().name();
        device::Work node{kernel_node(name.substr(name.rfind(':') + 1), 1), [op, aliases] {
                              if (const WorkHandle started = start_on_host(op, aliases)) {
                                  started->wait();
                              }
                          }};
        std::ranges::transform(outputs, std::back_inserter(node.writes), &bytes_of);
        with_torch_errors([&] { driver.launch(stream, std::move(node)); });
        return c10::make_intrusive<FinishedWork>(outputs, 0);
    }
    WorkHandle real = start_on_host(op, aliases);
    if (!real) {
        return real;
    }
    if (has_ended_with_peers(op, given, real)) {
        return c10::make_intrusive<FinishedWork>(outputs, 0);
    }
    return c10::make_intrusive<WorkOnAliases>(std::move(real), outputs);
}

void run_virtual_collective(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
    const torch::jit::Stack given = torch::jit::pop(*stack, op.schema().arguments().size());
    const WorkHandle work =
        launch_on_nccl_stream(op, given, [&] { return launch_virtual_collective(op, given); });
    push_collective_results(op, given.front(), work, *stack);
}

}  // namespace

void install_virtual_collectives() {
    // DistributedDataParallel times its steps, and a CPU build of PyTorch has no timer for CUDA.
    if (!c10d::TimerRegistry()->Has(c10::kCUDA)) {
        c10d::TimerRegistry()->Register(c10::kCUDA, [](c10::Device /*device*/) {
            return c10d::TimerRegistry()->Create(c10::kCPU, c10::Device(c10::kCPU));
        });
    }
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    static auto* const registrations = new std::vector<c10::RegistrationHandleRAII>;
    for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
        const std::optional<c10::OperatorHandle> op =
            name.name.starts_with("c10d::") ? dispatcher.findSchema(name) : std::nullopt;
        if (op && op->schema().argumentIndexWithName("process_group")) {
            registrations->push_back(
                dispatcher.registerImpl(name, c10::DispatchKey::CUDA,
                                        c10::KernelFunction::makeFromBoxedFunction<&run_virtual_collective>(),
                                        std::nullopt, nullptr, "graphstep's virtual GPU"));
        }
    }
}

}  // namespace graphstep

#else

void graphstep::install_virtual_collectives() {}

#endif
