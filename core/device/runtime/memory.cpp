// Allocating, copying and filling.

#include <cstring>

#include "core/device/runtime/calls.h"

using namespace graphstep;
using namespace graphstep::runtime;
using device::Allocation;
using device::Bytes;

namespace {

Bytes bytes_at(const void* address, std::size_t size) {
    return {static_cast<std::byte*>(const_cast<void*>(address)), size};
}

/// Empty for pageable memory, which CUDA knows nothing of.
std::vector<Bytes> known_range(const void* address, std::size_t size) {
    return driver().memory.find(address) ? std::vector{bytes_at(address, size)} : std::vector<Bytes>();
}

bool is_on_device(const void* address) {
    const std::optional<Allocation> allocation = driver().memory.find(address);
    return allocation && allocation->device != Allocation::pinned;
}

cudaError_t allocate(void** address, std::size_t size, int device) {
    return call([&] {
        driver().require_safe_call();
        *address = driver().memory.allocate(device, size);
    });
}

cudaError_t then_wait(cudaError_t result) {
    return result != cudaSuccess ? result : cudaStreamSynchronize(nullptr);
}

}  // namespace

CUDA_ENTRY cudaError_t cudaMalloc(void** address, std::size_t size) {
    return allocate(address, size, current_device());
}
CUDA_ENTRY cudaError_t cudaMallocManaged(void** address, std::size_t size, unsigned /*flags*/) {
    return allocate(address, size, current_device());
}
CUDA_ENTRY cudaError_t cudaHostAlloc(void** address, std::size_t size, unsigned /*flags*/) {
    return allocate(address, size, Allocation::pinned);
}
CUDA_ENTRY cudaError_t cudaMallocHost(void** address, std::size_t size) {
    return allocate(address, size, Allocation::pinned);
}
CUDA_ENTRY cudaError_t cudaFree(void* address) {
    return call([&] {
        driver().require_safe_call();
        driver().memory.free(address);
    });
}
CUDA_ENTRY cudaError_t cudaFreeHost(void* address) {
    return cudaFree(address);
}
CUDA_ENTRY cudaError_t cudaHostRegister(void* address, std::size_t size, unsigned /*flags*/) {
    return call([&] {
        if (driver().memory.find(address)) {
            fail(cudaErrorHostMemoryAlreadyRegistered);
        }
        driver().memory.add({bytes_at(address, size)});
    });
}
CUDA_ENTRY cudaError_t cudaHostUnregister(void* address) {
    return call([&] {
        if (!driver().memory.remove(bytes_at(address, 1))) {
            fail(cudaErrorHostMemoryNotRegistered);
        }
    });
}
CUDA_ENTRY cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned /*flags*/) {
    return give(on_device, on_host);
}
CUDA_ENTRY cudaError_t cudaMemGetInfo(std::size_t* available, std::size_t* total) {
    give(available, driver().memory.available(current_device()));
    return give(total, driver().memory.capacity());
}
CUDA_ENTRY cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
    const std::optional<Allocation> allocation = driver().memory.find(address);
    void* const pointer = const_cast<void*>(address);
    *attributes = {};
    if (allocation && allocation->device == Allocation::pinned) {
        *attributes = {cudaMemoryTypeHost, 0, pointer, pointer};
    } else if (allocation) {
        *attributes = {cudaMemoryTypeDevice, allocation->device, pointer, nullptr};
    }
    return cudaSuccess;
}

CUDA_ENTRY cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                                         std::size_t from_pitch, std::size_t width, std::size_t height,
                                         cudaMemcpyKind /*kind*/, cudaStream_t stream) {
    if (width * height == 0) {
        return cudaSuccess;
    }
    const auto copy = [=] {
        for (std::size_t row = 0; row < height; ++row) {
            std::memmove(static_cast<char*>(to) + row * to_pitch,
                         static_cast<const char*>(from) + row * from_pitch, width);
        }
    };
    return call([&] {
        driver().launch(stream_of(stream),
                        {device::copy_node(is_on_device(from), is_on_device(to), width * height), copy,
                         known_range(from, (height - 1) * from_pitch + width),
                         known_range(to, (height - 1) * to_pitch + width)});
    });
}
CUDA_ENTRY cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
    return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}
CUDA_ENTRY cudaError_t cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                                           std::size_t size, cudaStream_t stream) {
    return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}
CUDA_ENTRY cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
    return then_wait(cudaMemcpyAsync(to, from, size, kind, nullptr));
}
CUDA_ENTRY cudaError_t cudaMemsetAsync(void* to, int value, std::size_t size, cudaStream_t stream) {
    return call([&] {
        driver().launch(stream_of(stream), {.description = {.kind = CudaNodeKind::fill,
                                                            .bytes = static_cast<std::int64_t>(size)},
                                            .run = [=] { std::memset(to, value, size); },
                                            .writes = known_range(to, size)});
    });
}
CUDA_ENTRY cudaError_t cudaMemset(void* to, int value, std::size_t size) {
    return cudaMemsetAsync(to, value, size, nullptr);
}
