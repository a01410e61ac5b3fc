#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "core/device/cpu_build/back_end.h"

namespace graphstep::cpu_build {
namespace {

constexpr c10::DispatchKeySet cuda_keys(c10::DispatchKey::CUDA);

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                         std::optional<c10::ScalarType> dtype, std::optional<c10::Layout> /*layout*/,
                         std::optional<c10::Device> device, std::optional<bool> /*pinned*/) {
    const c10::OptionalDeviceGuard on_device(device);
    return at::detail::empty_strided_generic(sizes, strides, &device_allocator(), cuda_keys,
                                             c10::dtype_or_default(dtype));
}

at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                 std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                 std::optional<bool> /*pinned*/, std::optional<c10::MemoryFormat> format) {
    const c10::OptionalDeviceGuard on_device(device);
    return at::detail::empty_generic(sizes, &device_allocator(), cuda_keys, c10::dtype_or_default(dtype),
                                     format);
}

void grow_storage(const at::Tensor& tensor) {
    const c10::Storage& storage = tensor.storage();
    const std::size_t size = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(),
                                                              tensor.itemsize(), tensor.storage_offset());
    if (tensor.numel() > 0 && size > storage.nbytes()) {
        TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
        const c10::DeviceGuard on_device(tensor.device());
        c10::DataPtr larger = device_allocator().allocate(size);
        if (storage.nbytes() > 0) {
            device_allocator().copy_data(larger.get(), storage.data(), storage.nbytes());
        }
        storage.set_data_ptr_noswap(std::move(larger));
        storage.set_nbytes(size);
    }
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the schemas demand it
const at::Tensor& resize(const at::Tensor& self, c10::IntArrayRef sizes,
                         std::optional<c10::MemoryFormat> format) {
    if (self.sizes() != sizes) {
        self.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
    }
    grow_storage(self);
    if (format) {
        self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
    }
    return self;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

at::Tensor& set_storage(at::Tensor& self, c10::Storage storage, std::int64_t offset, c10::IntArrayRef sizes,
                        c10::IntArrayRef strides) {
    TORCH_CHECK(storage.device() == self.device(), "Attempted to set the storage of a tensor on device \"",
                self.device(), "\" to a storage on different device \"", storage.device(), "\".");
    c10::TensorImpl& tensor = *self.unsafeGetTensorImpl();
    tensor.set_storage_keep_dtype(std::move(storage));
    tensor.set_storage_offset(offset);
    strides.empty() ? tensor.set_sizes_contiguous(sizes) : tensor.set_sizes_and_strides(sizes, strides);
    grow_storage(self);
    return self;
}

at::Tensor& set_empty(at::Tensor& self) {
    return set_storage(self, empty({0}, self.scalar_type(), {}, self.device(), {}, {}).storage(), 0, {0}, {});
}

at::Tensor zero_tensor(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                       std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                       std::optional<bool> /*pinned*/) {
    struct NoMemory : c10::Allocator {
        c10::DataPtr allocate(std::size_t /*size*/) override { return device_allocator().allocate(0); }
        void copy_data(void* /*to*/, const void* /*from*/, std::size_t /*size*/) const override {}
    };
    static NoMemory allocator;
    const c10::OptionalDeviceGuard on_device(device);
    return at::detail::empty_generic(sizes, &allocator,
                                     cuda_keys | c10::DispatchKeySet(c10::DispatchKey::ZeroTensor),
                                     c10::dtype_or_default(dtype), {});
}

void record_stream(at::Tensor& self, c10::Stream stream) {
    device_allocator().recordStream(self.storage().data_ptr(), stream);
}

}  // namespace

void register_memory_ops() {
    // Never unregistered: PyTorch's dispatcher may be destroyed first.
    static auto* const aten =
        new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
    aten->impl("empty.memory_format", TORCH_FN(empty));
    aten->impl("empty_strided", TORCH_FN(empty_strided));
    aten->impl("resize_", TORCH_FN(resize));
    aten->impl("set_", TORCH_FN(set_empty));
    aten->impl("set_.source_Storage_storage_offset", TORCH_FN(set_storage));
    aten->impl("_efficientzerotensor", TORCH_FN(zero_tensor));
    aten->impl("record_stream", TORCH_FN(record_stream));
}

}  // namespace graphstep::cpu_build
