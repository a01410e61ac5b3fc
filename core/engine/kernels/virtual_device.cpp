#include "core/engine/kernels/virtual_device.h"

#include <ATen/EmptyTensor.h>
#include <ATen/SparseCsrTensorUtils.h>
#include <ATen/native/SparseTensorUtils.h>
#include <ATen/ops/_sparse_compressed_tensor_unsafe.h>
#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <spdlog/fmt/fmt.h>

#include "core/device/trace_hooks.h"

namespace graphstep {
namespace {

VirtualGpu* installed_gpu = nullptr;

}  // namespace

VirtualGpu* virtual_gpu() {
    return installed_gpu;
}

void set_virtual_gpu(VirtualGpu& gpu) {
    installed_gpu = &gpu;
}

void wait_for_stream(int device) {
    VirtualGpu& gpu = *installed_gpu;
    gpu.before_hidden_sync();
    call_trace_hook(&TraceHooksTable::trace_gpu_stream_synchronization, gpu.current_stream(device));
    with_torch_errors([&] { gpu.driver.synchronize(gpu.current_stream(device)); });
}

void before_transfer(const at::Tensor& on_host, int device, bool non_blocking) {
    VirtualGpu& gpu = *installed_gpu;
    device::Stream& stream = gpu.current_stream(device);
    const bool is_pinned = gpu.driver.memory.find(on_host.const_data_ptr()).has_value();
    const bool is_capturing = gpu.driver.capture_state(stream).status != CaptureState::Status::none;
    TORCH_CHECK(is_pinned || !is_capturing || gpu.driver.defer_refusal(stream),
                "Cannot copy between CPU and CUDA tensors during CUDA graph capture unless the CPU tensor is "
                "pinned. Please use tensor.pin_memory() or allocate the tensor with pin_memory=True.");
    if (!non_blocking) {
        wait_for_stream(device);
    } else if (is_pinned) {
        gpu.record_pinned_use(on_host, device);
    }
}

c10::Storage host_alias(const c10::Storage& storage) {
    return {c10::Storage::use_byte_size_t(), storage.nbytes(),
            c10::DataPtr(const_cast<void*>(storage.data()), c10::Device(c10::kCPU)), c10::GetCPUAllocator(),
            /*resizable=*/true};
}

at::Tensor host_alias(const at::Tensor& tensor, c10::Storage host_storage) {
    auto alias = c10::make_intrusive<c10::TensorImpl>(
        std::move(host_storage), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
    alias->set_sizes_and_strides(tensor.sizes(), tensor.strides(), tensor.storage_offset());
    if (tensor.is_conj() || tensor.is_neg()) {
        alias->_set_conj(tensor.is_conj());
        alias->_set_neg(tensor.is_neg());
    }
    return at::Tensor(std::move(alias));
}

at::Tensor host_alias(const at::Tensor& tensor) {
    return host_alias(tensor, host_alias(tensor.storage()));
}

std::vector<at::Tensor> sparse_parts(const at::Tensor& tensor) {
    if (tensor.is_sparse()) {
        const auto* const coo = at::sparse::get_sparse_impl(tensor);
        return {coo->indices(), coo->values()};
    }
    const auto* const compressed = at::sparse_csr::get_sparse_csr_impl(tensor);
    return {compressed->compressed_indices(), compressed->plain_indices(), compressed->values()};
}

at::Tensor sparse_host_alias(const at::Tensor& tensor) {
    std::vector<at::Tensor> parts = sparse_parts(tensor);
    std::ranges::transform(parts, parts.begin(), [](const at::Tensor& part) { return host_alias(part); });
    const OnHost on_host;
    const at::TensorOptions options = tensor.options().device(c10::kCPU);
    return tensor.is_sparse()
               ? at::_sparse_coo_tensor_unsafe(parts[0], parts[1], tensor.sizes(), options,
                                               tensor.is_coalesced())
               : at::_sparse_compressed_tensor_unsafe(parts[0], parts[1], parts[2], tensor.sizes(), options);
}

device::Bytes bytes_of(const at::Tensor& tensor) {
    if (tensor.numel() == 0) {
        return {};
    }
    return {static_cast<std::byte*>(const_cast<void*>(tensor.const_data_ptr())),
            at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize())};
}

at::Tensor empty_on_device(c10::IntArrayRef sizes, c10::IntArrayRef strides, c10::ScalarType dtype,
                           int device) {
    const c10::DeviceGuard on_device(c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(device)));
    return at::detail::empty_strided_generic(sizes, strides, c10::GetAllocator(c10::kCUDA),
                                             c10::DispatchKeySet(c10::DispatchKey::CUDA), dtype);
}

CudaNode kernel_node(std::string_view name, std::int64_t elements) {
    constexpr std::int64_t block_threads = 128;
    // Mangled, as CUDA's names are: virtual_gpu::name().
    return {CudaNodeKind::kernel,
            fmt::format("_ZN11virtual_gpu{}{}Ev", name.size(), name),
            {(std::max<std::int64_t>(elements, 1) + block_threads - 1) / block_threads, 1, 1},
            {block_threads, 1, 1}};
}

}  // namespace graphstep
