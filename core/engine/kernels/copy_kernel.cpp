#include "core/engine/kernels/copy_kernel.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>

#include "core/engine/kernels/virtual_device.h"

namespace graphstep {
namespace {

void order_streams(device::Driver& driver, device::Stream& first, device::Stream& second) {
    const auto event = std::make_shared<device::Event>();
    driver.record(event, first);
    driver.wait(second, event);
}

device::Work copy_work(const at::Tensor& to, const at::Tensor& from) {
    const bool is_plain = to.is_cuda() != from.is_cuda() ||
                          (to.dtype() == from.dtype() && to.sizes() == from.sizes() &&
                           to.strides() == from.strides() && to.is_non_overlapping_and_dense());
    device::Work work{is_plain ? device::copy_node(from.is_cuda(), to.is_cuda(), to.nbytes())
                               : kernel_node("copy", to.numel()),
                      [target = host_alias(to), source = host_alias(from)] {
                          const OnHost on_host;
                          target.copy_(source);
                      }};
    const device::AddressSpace& memory = virtual_gpu()->driver.memory;
    if (from.is_cuda() || memory.find(from.const_data_ptr())) {
        work.reads.push_back(bytes_of(from));
    }
    if (to.is_cuda() || memory.find(to.const_data_ptr())) {
        work.writes.push_back(bytes_of(to));
    }
    return work;
}

}  // namespace

at::Tensor& copy_kernel(at::Tensor& to, const at::Tensor& from, bool non_blocking) {
    TORCH_CHECK(!to._is_zerotensor(),
                "ZeroTensors are immutable. Please materialize the tensor using `.clone()`.");
    if (from._is_zerotensor()) {
        return to.zero_();
    }
    // What the CPU's kernel would refuse must not become a fault on the device.
    const at::DimVector sizes = at::infer_size_dimvector(to.sizes(), from.sizes());
    TORCH_CHECK(to.sizes() == c10::IntArrayRef(sizes), "output with shape ", to.sizes(),
                " doesn't match the broadcast shape ", sizes);
    if (to.numel() == 0 || to.is_same(from)) {
        return to;
    }
    at::assert_no_internal_overlap(to);
    at::assert_no_partial_overlap(to, from);

    VirtualGpu& gpu = *virtual_gpu();
    gpu.require_no_skipped_kernel();
    const int device = static_cast<unsigned char>((from.is_cuda() ? from : to).get_device());
    if (to.is_cuda() != from.is_cuda()) {
        before_transfer(to.is_cuda() ? from : to, device, non_blocking);
    }
    device::Stream& stream = gpu.current_stream(device);
    device::Stream* const peer = to.is_cuda() && to.get_device() != device
                                     ? &gpu.current_stream(static_cast<unsigned char>(to.get_device()))
                                     : nullptr;
    with_torch_errors([&] {
        if (peer != nullptr) {
            order_streams(gpu.driver, *peer, stream);
        }
        gpu.driver.launch(stream, copy_work(to, from));
        if (peer != nullptr) {
            order_streams(gpu.driver, stream, *peer);
        }
    });
    return to;
}

}  // namespace graphstep
