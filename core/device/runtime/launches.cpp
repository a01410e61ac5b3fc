// Launches of compiled kernels. None can run, but for the one behind `torch.cuda._sleep`.

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

#include "core/device/runtime/calls.h"

using namespace graphstep;
using namespace graphstep::runtime;

namespace {

struct Configuration {
    dim3 grid;
    dim3 block;
    std::size_t shared;
    cudaStream_t stream;
};

thread_local std::vector<Configuration> pushed_configurations;

/// Libraries register tens of thousands as they load, and few are ever asked for.
struct KernelNames {
    std::mutex mutex;
    std::vector<std::pair<const void*, const char*>> names;
    bool is_sorted = false;
};

KernelNames& kernel_names() {
    static auto* const names = new KernelNames;
    return *names;
}

std::string mangled_name_of(const void* function) {
    auto& [mutex, names, is_sorted] = kernel_names();
    const std::scoped_lock lock(mutex);
    if (!std::exchange(is_sorted, true)) {
        std::ranges::sort(names);
    }
    const auto found =
        std::ranges::lower_bound(names, function, {}, [](const auto& entry) { return entry.first; });
    return found != names.end() && found->first == function ? found->second : "with no name";
}

std::string demangled(const std::string& name) {
    const std::unique_ptr<char, decltype(&std::free)> text(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
    return text ? text.get() : name;
}

cudaError_t launch_kernel(const void* function, const Configuration& with, void** arguments) {
    device::Work work{{CudaNodeKind::kernel,
                       mangled_name_of(function),
                       {with.grid.x, with.grid.y, with.grid.z},
                       {with.block.x, with.block.y, with.block.z},
                       static_cast<std::int64_t>(with.shared)}};
    if (const std::string& name = work.description.name;
        name.starts_with("_ZN2at4cuda") && name.ends_with("11spin_kernelEl")) {
        // The device's clock runs at 1 GHz.
        work.sleep_ns = *static_cast<const std::int64_t*>(arguments[0]);
    } else {
        return unsupported("run the CUDA kernel " + demangled(name));
    }
    return call([&] { driver().launch(stream_of(with.stream), std::move(work)); });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are CUDA's
CUDA_ENTRY void __cudaRegisterFunction(void** /*binary*/, const char* function, char* /*symbol*/,
                                       const char* name, int /*limit*/, uint3* /*thread*/, uint3* /*block*/,
                                       dim3* /*block_size*/, dim3* /*grid_size*/, int* /*warp*/) {
    const std::scoped_lock lock(kernel_names().mutex);
    kernel_names().names.emplace_back(function, name);
    kernel_names().is_sorted = false;
}
CUDA_ENTRY unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared,
                                                cudaStream_t stream) {
    pushed_configurations.push_back({grid, block, shared, stream});
    return 0;
}
CUDA_ENTRY cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared,
                                                  cudaStream_t* stream) {
    const Configuration with = pushed_configurations.back();
    pushed_configurations.pop_back();
    std::tie(*grid, *block, *shared, *stream) = std::tie(with.grid, with.block, with.shared, with.stream);
    return cudaSuccess;
}
CUDA_ENTRY cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
    return give(kernel, function);
}
CUDA_ENTRY cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                          std::size_t shared, cudaStream_t stream) {
    return launch_kernel(kernel, {grid, block, shared, stream}, arguments);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

CUDA_ENTRY cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                        std::size_t shared, cudaStream_t stream) {
    return launch_kernel(function, {grid, block, shared, stream}, arguments);
}
CUDA_ENTRY cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                                   void** arguments, std::size_t shared,
                                                   cudaStream_t stream) {
    return launch_kernel(function, {grid, block, shared, stream}, arguments);
}
CUDA_ENTRY cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* with, const void* function,
                                           void** arguments) {
    return launch_kernel(function, {with->gridDim, with->blockDim, with->dynamicSmemBytes, with->stream},
                         arguments);
}

// Host code asks for these before a launch, which is where it should fail.
CUDA_ENTRY cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*function*/) {
    return give(attributes,
                {.maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 80, .binaryVersion = 80});
}
CUDA_ENTRY cudaError_t cudaFuncSetAttribute(const void* /*function*/, cudaFuncAttribute /*attribute*/,
                                            int /*value*/) {
    return cudaSuccess;
}
CUDA_ENTRY cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*function*/,
                                                                     int /*threads*/,
                                                                     std::size_t /*shared*/) {
    return give(blocks, 2);
}
CUDA_ENTRY cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                              const void* function,
                                                                              int threads, std::size_t shared,
                                                                              unsigned /*flags*/) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}
