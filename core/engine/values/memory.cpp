#include "core/engine/values/memory.h"

#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/each_tensor.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

bool fits(const Tensor& tensor, std::int64_t element_bytes, std::int64_t bytes) {
    std::int64_t last = tensor.offset;
    for (std::size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
        std::int64_t reach = 0;
        if (tensor.sizes[axis] == 0) {
            return true;
        }
        if (__builtin_mul_overflow(tensor.sizes[axis] - 1, tensor.strides[axis], &reach) ||
            __builtin_add_overflow(last, reach, &last)) {
            return false;
        }
    }
    return last < bytes / element_bytes;
}

}  // namespace

Memory Memory::of(const at::Tensor& tensor) {
    return is_opaque(tensor) ? Memory{{}, tensor} : Memory{tensor.storage()};
}

Memory Memory::starting_at(const at::Tensor& tensor) {
    if (is_opaque(tensor) || tensor.storage_offset() == 0) {
        return of(tensor);
    }
    const c10::Storage& whole = tensor.storage();
    const std::size_t skipped = std::min(tensor.storage_offset() * tensor.itemsize(), whole.nbytes());
    return {c10::Storage(c10::Storage::use_byte_size_t(), whole.nbytes() - skipped,
                         c10::DataPtr(
                             static_cast<char*>(whole.mutable_data()) + skipped, new c10::Storage(whole),
                             [](void* owner) { delete static_cast<c10::Storage*>(owner); }, whole.device()),
                         whole.allocator())};
}

Memory Memory::allocate(std::int64_t size, c10::Device device) {
    if (device.is_cpu()) {
        return {c10::Storage(c10::Storage::use_byte_size_t(), size, c10::GetCPUAllocator(), true)};
    }
    const DirectDispatch direct;
    return of(at::empty({size}, at::TensorOptions(device).dtype(c10::kByte)));
}

c10::Device Memory::device() const {
    return bytes ? bytes.device() : whole.defined() && !whole.is_meta() ? whole.device() : host_device;
}

at::Tensor Memory::as_bytes() const {
    return view_of(*this, {.sizes = {size()}, .strides = {1}}, c10::kByte);
}

const c10::intrusive_ptr_target* Memory::address() const {
    if (bytes) {
        return bytes.unsafeGetStorageImpl();
    }
    return whole.unsafeGetTensorImpl();
}

std::span<char> Memory::span() const {
    TORCH_CHECK(!bytes || device().is_cpu(), "the host cannot address a GPU's memory");
    return bytes ? std::span(static_cast<char*>(bytes.mutable_data()), bytes.nbytes()) : std::span<char>();
}

std::int64_t Memory::size() const {
    return bytes ? static_cast<std::int64_t>(bytes.nbytes()) : 0;
}

Memory Memory::clone(c10::Device to) const {
    if (!bytes) {
        const DirectDispatch direct;
        return {{}, !whole.defined() ? whole : to == device() ? whole.clone() : whole.to(to)};
    }
    Memory copy = allocate(size(), to);
    copy.copy_from(*this);
    return copy;
}

Memory Memory::pinned_clone() const {
    const DirectDispatch direct;
    Memory copy = of(at::empty({size()}, at::TensorOptions(c10::kByte).pinned_memory(true)));
    copy.copy_from(*this);
    return copy;
}

Memory Memory::borrowed() const {
    return bytes ? Memory{c10::Storage(c10::Storage::use_byte_size_t(), bytes.nbytes(),
                                       c10::DataPtr(bytes.mutable_data(), device()))}
                 : *this;
}

void Memory::copy_from(const Memory& source) const {
    const std::int64_t common = std::min(size(), source.size());
    if (bytes && device().is_cpu() && source.device().is_cpu()) {
        std::copy_n(source.span().begin(), common, span().begin());
        return;
    }
    const DirectDispatch direct;
    if (whole.defined()) {
        if (whole.is_sparse_csr() && whole._nnz() != source.whole._nnz()) {
            whole.resize_as_sparse_(source.whole);
        }
        whole.copy_(source.whole);
    } else if (common > 0) {
        as_bytes().narrow(0, 0, common).copy_(source.as_bytes().narrow(0, 0, common));
    }
}

bool Memory::same_contents(const Memory& other) const {
    if (size() != other.size() || size() == 0) {
        return size() == other.size();
    }
    const DirectDispatch direct;
    return device().is_cpu() ? std::ranges::equal(span(), other.on(host_device).span())
                             : as_bytes().equal(other.on(device()).as_bytes());
}

void Memory::own() {
    if ((bytes ? bytes.use_count() : whole.use_count()) > 1) {
        *this = clone();
    }
}

bool is_opaque(const at::Tensor& tensor) {
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    return !(impl.is_cpu() || impl.is_cuda()) || !impl.has_storage() || impl.layout() != c10::kStrided ||
           impl.is_nested() || impl.is_quantized() || impl._is_zerotensor() || impl.is_python_dispatch();
}

bool is_uncoalesced(const at::Tensor& tensor) {
    if (!tensor.is_sparse()) {
        return false;
    }
    const DirectDispatch direct;
    return !tensor.is_coalesced();
}

bool has_opaque(std::span<const c10::IValue> values) {
    bool found = false;
    for (const c10::IValue& value : values) {
        each_tensor(value, [&](const at::Tensor& tensor) { found |= is_opaque(tensor); });
    }
    return found;
}

bool is_pinned(const at::Tensor& tensor) {
    const DirectDispatch direct;
    return tensor.is_cpu() && !is_opaque(tensor) && tensor.is_pinned();
}

at::Tensor view_of(const Memory& memory, const Tensor& tensor, c10::ScalarType dtype) {
    if (memory.whole.defined()) {
        return memory.whole;
    }
    if (!memory.bytes) {
        throw InputError("a tensor that it needs was not saved in the capture");
    }
    if (tensor.sizes.size() != tensor.strides.size() || c10::isQIntType(dtype) ||
        !fits(tensor, static_cast<std::int64_t>(c10::elementSize(dtype)), memory.size())) {
        throw InputError("a tensor reaches outside its storage");
    }
    auto value = at::detail::make_tensor<c10::TensorImpl>(
        c10::Storage(memory.bytes),
        c10::DispatchKeySet(memory.device().is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA),
        c10::scalarTypeToTypeMeta(dtype));
    value.unsafeGetTensorImpl()->set_sizes_and_strides(c10::IntArrayRef(tensor.sizes), tensor.strides,
                                                       tensor.offset);
    value._set_conj(tensor.conjugate);
    value._set_neg(tensor.negative);
    return value;
}

at::Tensor view_of(const Memory& memory, const Tensor& tensor) {
    return view_of(memory, tensor, dtype_named(tensor.dtype));
}

bool has_geometry(const at::Tensor& value, const Tensor& tensor, c10::ScalarType dtype) {
    return value.scalar_type() == dtype && value.storage_offset() == tensor.offset &&
           value.sizes() == c10::IntArrayRef(tensor.sizes) &&
           value.strides() == c10::IntArrayRef(tensor.strides);
}

void copy_values(const at::Tensor& destination, const at::Tensor& source) {
    const DirectDispatch direct;
    at::Tensor to = destination;
    at::Tensor from = source;
    for (std::int64_t axis = 0; axis < to.dim(); ++axis) {
        if (to.stride(axis) == 0 && to.size(axis) > 1) {
            to = to.narrow(axis, 0, 1);
            from = from.narrow(axis, 0, 1);
        }
    }
    to.copy_(from);
}

at::Tensor clone_on_host(const at::Tensor& tensor) {
    const DirectDispatch direct;
    return tensor.is_cuda() ? tensor.cpu() : tensor.clone();
}

}  // namespace graphstep
