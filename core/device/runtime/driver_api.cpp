// What PyTorch and core/cuda ask of libcuda itself: contexts, expandable segments, and the names of kernels.

#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>

#include "core/device/runtime/calls.h"
#include "core/gpu/virtual_limits.h"

using namespace graphstep;
using namespace graphstep::runtime;

namespace {

constexpr std::size_t mapping_granularity = 2 << 20;

/// What `cuMemCreate` makes. Its pages come when it is mapped, so it can be mapped only once.
struct PhysicalMemory {
    int device;
    std::size_t size;
};

/// The driver's error codes are the runtime's, as far as they are used here.
template <typename Action>
CUresult driver_call(const Action& action) {
    try {
        action();
        return CUDA_SUCCESS;
    } catch (const GpuError& error) {
        return static_cast<CUresult>(error.code);
    }
}

// NOLINTBEGIN(performance-no-int-to-ptr): the driver's addresses and handles are integers
device::Bytes device_bytes(CUdeviceptr address, std::size_t size) {
    return {reinterpret_cast<std::byte*>(address), size};
}
PhysicalMemory& physical_memory(CUmemGenericAllocationHandle handle) {
    return *reinterpret_cast<PhysicalMemory*>(handle);
}
// NOLINTEND(performance-no-int-to-ptr)

void* map_pages(void* address, std::size_t size, int protection) {
    void* const mapped =
        ::mmap(address, size, protection,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != nullptr ? MAP_FIXED : 0), -1, 0);
    if (mapped == MAP_FAILED) {
        fail(cudaErrorMemoryAllocation);
    }
    return mapped;
}

/// These libraries report their failures to their callers.
bool is_nvidias(std::string_view file) {
    return std::ranges::any_of(std::array{"libcublas", "libcudart", "libcudnn", "libcudss", "libcufft",
                                          "libcufile", "libcupti", "libcurand", "libcusolver", "libcusparse",
                                          "libnccl", "libnvJitLink", "libnvperf", "libnvrtc", "libnvshmem"},
                               [&](const char* name) { return file.starts_with(name); });
}

/// PyTorch tries some calls that it can do without, so this counts as a limit only if it raises.
CUresult not_supported() {
    last_limit() = limit_text("serve this call of the CUDA driver API");
    return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace

CUDA_ENTRY CUresult cuGetErrorString(CUresult error, const char** text) {
    *text = cudaGetErrorString(static_cast<cudaError_t>(error));
    return CUDA_SUCCESS;
}
CUDA_ENTRY CUresult cuDeviceGet(CUdevice* device, int index) {
    return driver_call([&] { *device = driver().legacy_stream(index).device; });
}
CUDA_ENTRY CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    return static_cast<CUresult>(
        cudaDeviceGetAttribute(value, static_cast<cudaDeviceAttr>(attribute), device));
}
CUDA_ENTRY CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* flags, int* active) {
    *flags = 0;
    *active = 1;
    return CUDA_SUCCESS;
}
CUDA_ENTRY CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    return driver_call([&] { *context = reinterpret_cast<CUcontext>(&driver().legacy_stream(device)); });
}
CUDA_ENTRY CUresult cuCtxGetCurrent(CUcontext* context) {
    return cuDevicePrimaryCtxRetain(context, current_device());
}
CUDA_ENTRY CUresult cuCtxSetCurrent(CUcontext context) {
    return driver_call([&] { current_device() = own<device::Stream>(context).device; });
}

CUDA_ENTRY CUresult cuMemGetAllocationGranularity(std::size_t* granularity, const CUmemAllocationProp* /*of*/,
                                                  CUmemAllocationGranularity_flags /*option*/) {
    *granularity = mapping_granularity;
    return CUDA_SUCCESS;
}
CUDA_ENTRY CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t /*alignment*/,
                                        CUdeviceptr /*wanted*/, unsigned long long /*flags*/) {
    return driver_call(
        [&] { *address = reinterpret_cast<CUdeviceptr>(map_pages(nullptr, size, PROT_NONE)); });
}
CUDA_ENTRY CUresult cuMemAddressFree(CUdeviceptr address, std::size_t size) {
    return ::munmap(device_bytes(address, size).data(), size) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUDA_ENTRY CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size,
                                const CUmemAllocationProp* properties, unsigned long long /*flags*/) {
    return driver_call([&] {
        driver().memory.charge(properties->location.id, size);
        *handle = reinterpret_cast<std::uintptr_t>(new PhysicalMemory{properties->location.id, size});
    });
}
CUDA_ENTRY CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    const std::unique_ptr<PhysicalMemory> memory(&physical_memory(handle));
    driver().memory.refund(memory->device, memory->size);
    return CUDA_SUCCESS;
}
CUDA_ENTRY CUresult cuMemMap(CUdeviceptr address, std::size_t size, std::size_t /*offset*/,
                             CUmemGenericAllocationHandle handle, unsigned long long /*flags*/) {
    return driver_call([&] {
        map_pages(device_bytes(address, size).data(), size, PROT_READ | PROT_WRITE);
        driver().memory.add({device_bytes(address, size), physical_memory(handle).device});
    });
}
CUDA_ENTRY CUresult cuMemUnmap(CUdeviceptr address, std::size_t size) {
    return driver_call([&] {
        driver().memory.remove(device_bytes(address, size));
        map_pages(device_bytes(address, size).data(), size, PROT_NONE);
    });
}
CUDA_ENTRY CUresult cuMemSetAccess(CUdeviceptr /*address*/, std::size_t /*size*/,
                                   const CUmemAccessDesc* /*access*/, std::size_t /*count*/) {
    return CUDA_SUCCESS;
}

/// `cuInit`, for cuda.bindings. If NVRTC found that name, it would call other functions that are missing.
CUDA_ENTRY CUresult cuInit_v2(unsigned /*flags*/) {
    return CUDA_SUCCESS;
}
CUDA_ENTRY CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
    return static_cast<CUresult>(cudaGraphGetNodes(graph, nodes, count));
}
CUDA_ENTRY CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
    return static_cast<CUresult>(cudaGraphNodeGetType(node, reinterpret_cast<cudaGraphNodeType*>(type)));
}
// A node stands for its function too.
CUDA_ENTRY CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* launch) {
    return driver_call([&] {
        const CudaNode& kernel = own<device::Node>(node).work.description;
        const auto size = [](std::int64_t value) { return static_cast<unsigned>(value); };
        *launch = {reinterpret_cast<CUfunction>(node),
                   size(kernel.grid[0]),
                   size(kernel.grid[1]),
                   size(kernel.grid[2]),
                   size(kernel.block[0]),
                   size(kernel.block[1]),
                   size(kernel.block[2]),
                   size(kernel.bytes)};
    });
}
CUDA_ENTRY CUresult cuFuncGetName(const char** name, CUfunction function) {
    return driver_call([&] { *name = own<device::Node>(function).work.description.name.c_str(); });
}

/// PyTorch looks up all its functions at once, and wants each to be there.
CUDA_ENTRY cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address,
                                                        unsigned /*version*/, unsigned long long /*flags*/,
                                                        cudaDriverEntryPointQueryResult* found) {
    static void* const library = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void* function = ::dlsym(library, (std::string(name) + "_v2").c_str());
    function = function != nullptr ? function : ::dlsym(library, name);
    *address = function != nullptr ? function : reinterpret_cast<void*>(&not_supported);
    return give(found, cudaDriverEntryPointSuccess);
}
#if CUDART_VERSION < 13000
CUDA_ENTRY cudaError_t cudaGetDriverEntryPoint(const char* name, void** address, unsigned long long flags,
                                               cudaDriverEntryPointQueryResult* found) {
    return cudaGetDriverEntryPointByVersion(name, address, CUDART_VERSION, flags, found);
}
#endif

/// The first thing that a copy of the runtime asks. One that is linked into an extension would fail its
/// launches with no word to us, so this says whose they are.
CUDA_ENTRY CUresult cuDriverGetVersion(int* version) {
    Dl_info caller{};
    if (::dladdr(__builtin_return_address(0), &caller) != 0 && caller.dli_fname != nullptr) {
        const std::string_view path = caller.dli_fname;
        const std::string_view file = path.substr(path.rfind('/') + 1);
        if (path.find("/cuda/bindings/") != std::string_view::npos) {
            // cuda.bindings is redirected to the stand-in, so this is the program's own call.
            *version = CUDA_VERSION;
            return CUDA_SUCCESS;
        }
        if (!is_nvidias(file)) {
            report(driver().limit(
                "run the kernels of " + std::string(file) + ", which has its own CUDA runtime", true));
        }
    }
    *version = 0;
    return CUDA_SUCCESS;
}
