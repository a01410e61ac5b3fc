#include "core/engine/compiled/triton_launch.h"

#include <c10/core/impl/VirtualGuardImpl.h>

#include "core/base/error.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/memory.h"

namespace graphstep {
namespace {

struct BadAccesses {
    std::mutex mutex;
    std::map<std::tuple<const Operator*, int, int>, triton::BadAccess> by_place;
};

BadAccesses& bad_accesses() {
    static auto* const accesses = new BadAccesses;
    return *accesses;
}

std::span<std::byte> bytes_of_storage(const c10::Storage& storage) {
    return {static_cast<std::byte*>(const_cast<void*>(storage.data())), storage.nbytes()};
}

/// `memory_of` gives the host memory that stands for a tensor's storage.
triton::KernelLaunch launch_with(KernelArguments arguments, const auto& memory_of) {
    triton::KernelLaunch launch;
    std::ranges::copy_n(arguments.back().toIntVector().begin(),
                        std::min<int>(arguments.back().toListRef().size(), 3), launch.grid.begin());
    for (const c10::IValue& value : arguments.first(arguments.size() - 1)) {
        if (value.isTensor()) {
            const at::Tensor& tensor = value.toTensor();
            const std::span<std::byte> storage = memory_of(tensor);
            launch.arguments.push_back({reinterpret_cast<std::intptr_t>(storage.data()) +
                                            tensor.storage_offset() * tensor.element_size(),
                                        storage});
        } else {
            launch.arguments.push_back(
                {value.isInt() ? value.toInt() : triton::element_of(value.toDouble())});
        }
    }
    return launch;
}

/// Returns false if nothing is left of the range.
bool narrow_range(ByteRange& range, const triton::Reach& reach, const at::Tensor& tensor) {
    const std::int64_t before = tensor.storage_offset() * tensor.element_size();
    const std::int64_t begin = std::max(reach.begin, -before);
    const std::int64_t end =
        std::min(reach.end, static_cast<std::int64_t>(tensor.storage().nbytes()) - before);
    if (begin >= end) {
        return false;
    }
    if (begin != 0 || end != range.bytes || reach.used_bytes < static_cast<std::int64_t>(tensor.nbytes())) {
        range = {range.allocation, range.offset + begin,          end - begin, 0, {}, {},
                 range.argument,   reach.used_bytes < end - begin};
    }
    return true;
}

}  // namespace

const triton::Interpreter& TritonKernel::interpreter() {
    const std::scoped_lock lock(mutex_);
    return interpreter_ ? *interpreter_ : interpreter_.emplace(triton::parse_program(called_.kernel->ir));
}

void TritonKernel::narrow_to_reach(KernelArguments arguments, OpLaunch& launch) {
    const triton::Interpreter* found = nullptr;
    try {
        found = &interpreter();
    } catch (const triton::Unsupported&) {
        return;
    }
    const std::scoped_lock lock(mutex_);
    if (std::exchange(reaches_.first, launch.numbers) != launch.numbers) {
        reaches_.second = found->find_reaches(launch_with(
            arguments, [](const at::Tensor& tensor) { return bytes_of_storage(tensor.storage()); }));
    }
    for (std::vector<ByteRange>* ranges : {&launch.reads, &launch.writes}) {
        std::vector<ByteRange> kept;
        for (ByteRange range : *ranges) {
            range.is_selected = std::ranges::count(found->program().indexed_parameters, range.argument) > 0;
            if (range.is_selected || !reaches_.second ||
                narrow_range(range, (*reaches_.second)[{range.argument, ranges == &launch.writes}],
                             arguments[range.argument].toTensor())) {
                kept.push_back(range);
            }
        }
        *ranges = std::move(kept);
    }
}

void TritonKernel::launch(KernelArguments arguments, bool is_own) {
    try {
        interpreter();
    } catch (const triton::Unsupported& why) {
        with_torch_errors([&] { refuse(why); });
    }
    if (virtual_gpu() != nullptr) {
        with_torch_errors([&] { launch_on_virtual_gpu(arguments, is_own); });
    } else {
        run_on_host(arguments);
    }
}

void TritonKernel::refuse(const triton::Unsupported& why) const {
    if (virtual_gpu() != nullptr) {
        throw virtual_gpu()->driver.limit(
            fmt::format("run the Triton kernel {}, which {}", called_.short_name(), why.what()));
    }
    throw InputError("it {}, which graphstep's Triton interpreter cannot do", why.what());
}

void TritonKernel::run(const triton::KernelLaunch& launch) const {
    try {
        for (const triton::BadAccess& access : interpreter_->run(launch)) {
            const std::scoped_lock lock(bad_accesses().mutex);
            bad_accesses().by_place.try_emplace({&called_, access.place, access.parameter}, access);
        }
    } catch (const triton::Unsupported& why) {
        refuse(why);
    } catch (const triton::KernelFault& fault) {
        throw GpuError(cuda_error::device_assert,
                       fmt::format("{}: Assertion failed: {}", called_.short_name(), fault.what()));
    }
}

void TritonKernel::launch_on_virtual_gpu(KernelArguments arguments, bool is_own) const {
    VirtualGpu& gpu = *virtual_gpu();
    triton::KernelLaunch launch =
        launch_with(arguments, [](const at::Tensor& tensor) { return bytes_of_storage(tensor.storage()); });
    if (is_own) {
        launch.is_mapped = [&gpu](std::span<std::byte> bytes) { return gpu.driver.memory.is_mapped(bytes); };
    }
    device::Work work{{CudaNodeKind::kernel, std::string(called_.short_name()), launch.grid, {128, 1, 1}}};
    for (std::size_t position = 0; const KernelParameter& parameter : called_.kernel->parameters) {
        if (const c10::IValue& value = arguments[position++];
            value.isTensor() && value.toTensor().is_cuda()) {
            (parameter.is_written ? work.writes : work.reads).push_back(bytes_of(value.toTensor()));
        }
    }
    device::Stream& stream = gpu.current_stream(c10::impl::VirtualGuardImpl(c10::kCUDA).getDevice().index());
    if (raises_bad_values && gpu.driver.launch_mode(stream) == device::LaunchMode::at_once) {
        // An assert then leaves the device usable.
        try {
            run(launch);
        } catch (const GpuError& error) {
            TORCH_CHECK_INDEX(error.code != cuda_error::device_assert, error.what());
            throw;
        }
    } else {
        work.run = [this, launch = std::move(launch)] { run(launch); };
    }
    gpu.driver.launch(stream, std::move(work));
    gpu.driver.require_health();
}

void TritonKernel::run_on_host(KernelArguments arguments) const {
    const DirectDispatch direct;
    std::map<const void*, at::Tensor> copies;
    run(launch_with(arguments, [&](const at::Tensor& tensor) {
        at::Tensor& copy = copies[tensor.storage().data()];
        copy = copy.defined() ? copy : Memory::of(tensor).as_bytes().cpu();
        return bytes_of_storage(copy.storage());
    }));
    for (std::size_t position = 0; const KernelParameter& parameter : called_.kernel->parameters) {
        if (const c10::IValue& value = arguments[position++]; parameter.is_written) {
            Memory::of(value.toTensor()).as_bytes().copy_(copies.at(value.toTensor().storage().data()));
        }
    }
}

std::vector<KernelAccess> take_bad_accesses() {
    const std::scoped_lock lock(bad_accesses().mutex);
    std::vector<KernelAccess> taken;
    for (const auto& [place, access] : std::exchange(bad_accesses().by_place, {})) {
        taken.push_back({std::get<0>(place), access});
    }
    return taken;
}

}  // namespace graphstep
