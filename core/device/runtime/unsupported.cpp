// Calls that only a real GPU can serve. Their arguments are not read, so cuda_runtime_api.h is kept from
// declaring them.

#include "core/device/runtime/unsupported.h"

#define DEFINE(name, result)                                       \
    extern "C" __attribute__((visibility("default"))) int name() { \
        return result;                                             \
    }
#define UNSUPPORTED(name, what) DEFINE(name, graphstep::runtime::report_limit(what " (" #name ")"))
// The driver API has no last error, so its failures do not show again at a later call.
#define UNSUPPORTED_IN_DRIVER(name, what) DEFINE(name, graphstep::runtime::note_limit(what " (" #name ")"))

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
UNSUPPORTED(cudaIpcGetMemHandle, "share memory between processes")
UNSUPPORTED(cudaIpcOpenMemHandle, "share memory between processes")
UNSUPPORTED(cudaIpcGetEventHandle, "share events between processes")
UNSUPPORTED(cudaIpcOpenEventHandle, "share events between processes")
UNSUPPORTED(cudaMallocAsync, "serve the cudaMallocAsync allocator")
UNSUPPORTED(cudaDeviceGetDefaultMemPool, "serve the cudaMallocAsync allocator")
UNSUPPORTED(cudaGraphConditionalHandleCreate, "make conditional nodes")
UNSUPPORTED(cudaGraphAddNode, "add nodes to a graph by hand")
UNSUPPORTED(cudaStreamBeginCaptureToGraph, "capture into an existing graph")
UNSUPPORTED(cudaStreamUpdateCaptureDependencies, "change a capture's dependencies")
UNSUPPORTED(cudaGetSymbolAddress, "reach a kernel's variables")
UNSUPPORTED(cudaMemcpyToSymbol, "reach a kernel's variables")
UNSUPPORTED(cudaLibraryLoadData, "load compiled kernels")
UNSUPPORTED(cudaLibraryLoadFromFile, "load compiled kernels")
UNSUPPORTED_IN_DRIVER(cuModuleLoadData, "load compiled kernels")
UNSUPPORTED_IN_DRIVER(cuModuleLoadDataEx, "load compiled kernels")
UNSUPPORTED_IN_DRIVER(cuModuleLoad, "load compiled kernels")
UNSUPPORTED(cuLaunchKernel, "run a compiled kernel")
UNSUPPORTED_IN_DRIVER(cuDeviceGetDevResource, "make green contexts")
// NOLINTEND(readability-identifier-naming)
