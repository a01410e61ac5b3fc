#pragma once

#include <ATen/core/Tensor.h>

#include "core/device/torch_errors.h"
#include "core/device/virtual_gpu.h"
#include "core/engine/values/own_work.h"

// The virtual GPU as its kernels use it: in tensors, and with PyTorch's exceptions.
namespace graphstep {

/// Null unless this process runs on the virtual GPU.
VirtualGpu* virtual_gpu();
void set_virtual_gpu(VirtualGpu& gpu);

/// If set, a bad index outside a graph raises and leaves the device usable. It is for graphstep's own
/// process, which tries inputs of its own making.
inline bool raises_bad_values = false;

/// As a CUDA kernel's host code waits for its stream, which a capture does not allow.
void wait_for_stream(int device);
/// What copying a host tensor to or from the device meets, before the copy itself.
void before_transfer(const at::Tensor& on_host, int device, bool non_blocking);

/// The same elements as a CPU tensor. It does not keep them allocated, and resizing it moves it elsewhere.
at::Tensor host_alias(const at::Tensor& tensor);
at::Tensor host_alias(const at::Tensor& tensor, c10::Storage host_storage);
c10::Storage host_alias(const c10::Storage& storage);
/// The dense tensors that hold a sparse one's indices and values.
std::vector<at::Tensor> sparse_parts(const at::Tensor& tensor);
at::Tensor sparse_host_alias(const at::Tensor& tensor);
/// From a tensor's first byte to its last.
device::Bytes bytes_of(const at::Tensor& tensor);
at::Tensor empty_on_device(c10::IntArrayRef sizes, c10::IntArrayRef strides, c10::ScalarType dtype,
                           int device);

/// `name` is an operator's, without its namespace.
CudaNode kernel_node(std::string_view name, std::int64_t elements);

/// While it lives, ops go straight to the CPU's kernels: no recorder, autograd, autocast or mode.
struct OnHost {
    OwnWork unlogged;
    c10::impl::ForceDispatchKeyGuard keys{
        c10::default_included_set,
        c10::default_excluded_set | c10::autograd_dispatch_keyset_with_ADInplaceOrView};
};

}  // namespace graphstep
