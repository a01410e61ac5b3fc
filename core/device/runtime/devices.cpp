// Starting the driver, errors, and what the devices say of themselves.

#include <algorithm>
#include <cstdio>
#include <utility>

#include "core/device/runtime/calls.h"
#include "core/device/runtime/unsupported.h"
#include "core/device/virtual_gpu.h"

namespace graphstep::runtime {
namespace {

Driver* started_driver = nullptr;
thread_local int last_error = 0;

cudaDeviceProp properties_of(int device) {
    driver().legacy_stream(device);
    cudaDeviceProp properties{};
    std::snprintf(properties.name, sizeof properties.name, "%s", virtual_gpu_name);
    properties.uuid.bytes[15] = static_cast<char>(device);
    properties.pciBusID = device;
    properties.totalGlobalMem = driver().memory.capacity();
    // The rest are an A100's.
    properties.major = 8;
    properties.multiProcessorCount = 108;
    properties.warpSize = 32;
    properties.maxThreadsPerBlock = 1024;
    properties.maxThreadsPerMultiProcessor = 2048;
    properties.maxBlocksPerMultiProcessor = 32;
    std::ranges::copy(std::array{1024, 1024, 64}, properties.maxThreadsDim);
    std::ranges::copy(std::array{2147483647, 65535, 65535}, properties.maxGridSize);
    properties.regsPerBlock = properties.regsPerMultiprocessor = 65536;
    properties.sharedMemPerBlock = 49152;
    properties.sharedMemPerBlockOptin = 166912;
    properties.sharedMemPerMultiprocessor = 167936;
    properties.l2CacheSize = 40 << 20;
    properties.memoryBusWidth = 5120;
    properties.unifiedAddressing = properties.concurrentKernels = properties.memoryPoolsSupported = 1;
    return properties;
}

int attribute_of(cudaDeviceAttr attribute, const cudaDeviceProp& device) {
    const std::map<cudaDeviceAttr, std::size_t> values{
        {cudaDevAttrComputeCapabilityMajor, device.major},
        {cudaDevAttrMultiProcessorCount, device.multiProcessorCount},
        {cudaDevAttrMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor},
        {cudaDevAttrMaxThreadsPerBlock, device.maxThreadsPerBlock},
        {cudaDevAttrWarpSize, device.warpSize},
        {cudaDevAttrMaxGridDimX, device.maxGridSize[0]},
        {cudaDevAttrMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin},
        {cudaDevAttrMemoryPoolsSupported, 1},
        {cudaDevAttrClockRate, 1'000'000},
        {cudaDevAttrMemoryClockRate, 1'215'000}};
    return values.contains(attribute) ? static_cast<int>(values.at(attribute)) : 0;
}

}  // namespace

Driver& driver() {
    return *started_driver;
}

int& current_device() {
    thread_local int device = 0;
    return device;
}

std::string& last_limit() {
    thread_local std::string message;
    return message;
}

cudaError_t report(const GpuError& error) {
    if (error.code == cudaErrorNotSupported) {
        last_limit() = error.what();
    }
    return static_cast<cudaError_t>(last_error = error.code);
}

int report_limit(const char* what) {
    return unsupported(what);
}

int note_limit(const char* what) {
    last_limit() = driver().limit(what).what();
    return cudaErrorNotSupported;
}

void require_no_skipped_kernel() {
    if (last_error == cudaErrorNotSupported) {
        last_error = 0;
        throw GpuError(cudaErrorNotSupported, last_limit());
    }
}

}  // namespace graphstep::runtime

using namespace graphstep;
using namespace graphstep::runtime;

/// Called once, before any other function. The driver is never destroyed, since tensors outlive statics.
CUDA_ENTRY void graphstep_start_runtime(int devices, std::size_t bytes_per_device) {
    started_driver = new Driver({devices, bytes_per_device});
}
CUDA_ENTRY Driver* graphstep_runtime_driver() {
    return started_driver;
}
CUDA_ENTRY cudaError_t graphstep_skipped_kernel_error() {
    return call(require_no_skipped_kernel);
}

CUDA_ENTRY const char* cudaGetErrorString(cudaError_t error) {
    return error == cudaErrorNotSupported && !last_limit().empty() ? last_limit().c_str()
                                                                   : device::error_text(error);
}
CUDA_ENTRY const char* cudaGetErrorName(cudaError_t error) {
    return device::error_name(error);
}
CUDA_ENTRY cudaError_t cudaGetLastError() {
    return static_cast<cudaError_t>(std::exchange(last_error, 0));
}
CUDA_ENTRY cudaError_t cudaPeekAtLastError() {
    return static_cast<cudaError_t>(last_error);
}

CUDA_ENTRY cudaError_t cudaDriverGetVersion(int* version) {
    return give(version, CUDART_VERSION);
}
CUDA_ENTRY cudaError_t cudaRuntimeGetVersion(int* version) {
    return give(version, CUDART_VERSION);
}
CUDA_ENTRY cudaError_t cudaGetDeviceCount(int* count) {
    return give(count, driver().device_count());
}
CUDA_ENTRY cudaError_t cudaGetDevice(int* device) {
    return give(device, current_device());
}
CUDA_ENTRY cudaError_t cudaSetDevice(int device) {
    return call([&] { current_device() = driver().legacy_stream(device).device; });
}
CUDA_ENTRY cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    return call([&] { *properties = properties_of(device); });
}
CUDA_ENTRY cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
    return call([&] { *value = attribute_of(attribute, properties_of(device)); });
}
CUDA_ENTRY cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
    std::snprintf(text, size, "0000:%02x:00.0", device);
    return cudaSuccess;
}
CUDA_ENTRY cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
    return give(can, device != peer ? 1 : 0);
}
CUDA_ENTRY cudaError_t cudaDeviceEnablePeerAccess(int /*peer*/, unsigned /*flags*/) {
    return cudaSuccess;
}
CUDA_ENTRY cudaError_t cudaProfilerStart() {
    return cudaSuccess;
}
CUDA_ENTRY cudaError_t cudaProfilerStop() {
    return cudaSuccess;
}
