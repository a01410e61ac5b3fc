#include <cuda.h>
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <cstring>
#include <fstream>
#include <utility>

#include "tests/fake_gpu/idle_runtime/idle_runtime.h"

namespace graphstep::fake {

Driver& idle_driver() {
    static auto* const driver = new Driver;
    return *driver;
}

}  // namespace graphstep::fake

using namespace graphstep;
using namespace graphstep::fake;

namespace {

struct Configuration {
    dim3 grid;
    dim3 block;
    std::size_t shared;
    cudaStream_t stream;
};

thread_local int last_error = 0;
std::optional<Configuration> pushed;

std::map<const void*, const char*>& kernel_names() {
    static auto* const names = new std::map<const void*, const char*>;
    return *names;
}

std::map<const char*, std::size_t>& pinned_ranges() {
    static auto* const ranges = new std::map<const char*, std::size_t>;
    return *ranges;
}

template <typename Action>
cudaError_t call(const Action& action) {
    try {
        action();
        return cudaSuccess;
    } catch (const GpuError& error) {
        return static_cast<cudaError_t>(last_error = error.code);
    }
}

template <typename Own, typename Handle>
Own& own(Handle handle) {
    return handle != nullptr ? *reinterpret_cast<Own*>(handle)
                             : (Driver::fail(cudaErrorInvalidValue), *static_cast<Own*>(nullptr));
}

Stream& stream_of(cudaStream_t stream) {
    return stream == nullptr || stream == cudaStreamLegacy ? idle_driver().stream(0) : own<Stream>(stream);
}

template <typename Value>
cudaError_t give(Value* result, std::type_identity_t<Value> value) {
    if (result != nullptr) {
        *result = value;
    }
    return cudaSuccess;
}

void forbid_under_capture() {
    idle_driver().require_safe_call();
}

void* map_pages(std::size_t bytes) {
    return ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

cudaError_t launch(cudaStream_t stream, CudaNode node) {
    return call([&] { idle_driver().launch(stream_of(stream), {std::move(node)}); });
}

cudaError_t launch_kernel(const void* function, const Configuration& with) {
    return launch(with.stream, {CudaNodeKind::kernel,
                                kernel_names().contains(function) ? kernel_names().at(function) : "",
                                {with.grid.x, with.grid.y, with.grid.z},
                                {with.block.x, with.block.y, with.block.z},
                                static_cast<std::int64_t>(with.shared)});
}

void copy_nodes(const std::vector<Node*>& found, cudaGraphNode_t* nodes, std::size_t* count) {
    for (std::size_t index = 0; nodes != nullptr && index < std::min(*count, found.size()); ++index) {
        nodes[index] = reinterpret_cast<cudaGraphNode_t>(found[index]);
    }
    *count = found.size();
}

CUresult kernel_parameters(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* launch) {
    const CudaNode& kernel = own<Node>(node).work.description;
    const auto size = [](std::int64_t value) { return static_cast<unsigned>(value); };
    *launch = {reinterpret_cast<CUfunction>(node),
               size(kernel.grid[0]),
               size(kernel.grid[1]),
               size(kernel.grid[2]),
               size(kernel.block[0]),
               size(kernel.block[1]),
               size(kernel.block[2]),
               size(kernel.bytes)};
    return CUDA_SUCCESS;
}

CUresult function_name(const char** name, CUfunction function) {
    *name = own<Node>(function).work.description.name.c_str();
    return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are CUDA's
#pragma GCC visibility push(default)
extern "C" {

void __cudaRegisterFunction(void** /*binary*/, const char* function, char* /*symbol*/, const char* name,
                            int /*limit*/, uint3* /*thread*/, uint3* /*block*/, dim3* /*block_size*/,
                            dim3* /*grid_size*/, int* /*warp*/) {
    kernel_names()[function] = name;
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared, cudaStream_t stream) {
    pushed = Configuration{grid, block, shared, stream};
    return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared, cudaStream_t* stream) {
    std::tie(*grid, *block, *shared, *stream) =
        std::tie(pushed->grid, pushed->block, pushed->shared, pushed->stream);
    return cudaSuccess;
}
cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
    return give(kernel, function);
}
cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** /*arguments*/,
                               std::size_t shared, cudaStream_t stream) {
    return launch_kernel(kernel, {grid, block, shared, stream});
}
cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** /*arguments*/,
                             std::size_t shared, cudaStream_t stream) {
    return launch_kernel(function, {grid, block, shared, stream});
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* with, const void* function, void** /*arguments*/) {
    return launch_kernel(function, {with->gridDim, with->blockDim, with->dynamicSmemBytes, with->stream});
}

const char* cudaGetErrorString(cudaError_t error) {
    return Driver::error_text(error);
}
cudaError_t cudaGetLastError() {
    return static_cast<cudaError_t>(std::exchange(last_error, 0));
}
cudaError_t cudaPeekAtLastError() {
    return static_cast<cudaError_t>(last_error);
}
cudaError_t cudaDriverGetVersion(int* version) {
    return give(version, CUDART_VERSION);
}
cudaError_t cudaGetDeviceCount(int* count) {
    return give(count, 1);
}
cudaError_t cudaGetDevice(int* device) {
    return give(device, 0);
}
cudaError_t cudaSetDevice(int /*device*/) {
    return cudaSuccess;
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    return give(least, 0), give(greatest, -5);
}
cudaError_t cudaDeviceSynchronize() {
    return call([] { idle_driver().synchronize_device(); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device, int /*index*/) {
    *device = {.name = "Idle runtime for tests",
               .totalGlobalMem = 1'000'000'000,
               .sharedMemPerBlock = 49152,
               .warpSize = 32,
               .maxThreadsPerBlock = 1024,
               .maxThreadsDim = {1024, 1024, 64},
               .maxGridSize = {2147483647, 65535, 65535},
               .major = 9,
               .multiProcessorCount = 132,
               .maxThreadsPerMultiProcessor = 2048,
               .regsPerMultiprocessor = 65536,
               .maxBlocksPerMultiProcessor = 32};
    return cudaSuccess;
}

// CUB and Thrust ask for these before they launch anything.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
    static const std::map<cudaDeviceAttr, int> values{{cudaDevAttrComputeCapabilityMajor, 9},
                                                      {cudaDevAttrMultiProcessorCount, 132},
                                                      {cudaDevAttrMaxThreadsPerMultiProcessor, 2048},
                                                      {cudaDevAttrMaxThreadsPerBlock, 1024},
                                                      {cudaDevAttrWarpSize, 32},
                                                      {cudaDevAttrMaxGridDimX, 2147483647},
                                                      {cudaDevAttrMaxSharedMemoryPerBlock, 49152}};
    return give(value, values.contains(attribute) ? values.at(attribute) : 0);
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*function*/) {
    return give(attributes,
                {.maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 90, .binaryVersion = 90});
}
cudaError_t cudaFuncSetAttribute(const void* /*function*/, cudaFuncAttribute /*attribute*/, int /*value*/) {
    return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* /*function*/,
                                                                   int /*threads*/, std::size_t /*shared*/,
                                                                   unsigned /*flags*/) {
    return give(blocks, 2);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* found) {
    const std::string_view wanted = name;
    *address = wanted == "cuGraphKernelNodeGetParams" ? reinterpret_cast<void*>(&kernel_parameters)
               : wanted == "cuFuncGetName"            ? reinterpret_cast<void*>(&function_name)
                                                      : nullptr;
    return give(found,
                *address != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound);
}

cudaError_t cudaMalloc(void** address, std::size_t bytes) {
    return call([&] { forbid_under_capture(), *address = map_pages(bytes); });
}
cudaError_t cudaFree(void* /*address*/) {
    return call(forbid_under_capture);
}
cudaError_t cudaFreeHost(void* /*address*/) {
    return cudaSuccess;
}
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
    return give(free, 1 << 30), give(total, 1 << 30);
}
cudaError_t cudaHostAlloc(void** address, std::size_t bytes, unsigned /*flags*/) {
    return call([&] {
        forbid_under_capture(),
            pinned_ranges().emplace(static_cast<char*>(*address = map_pages(bytes)), bytes);
    });
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
    const auto after = pinned_ranges().upper_bound(static_cast<const char*>(address));
    const bool pinned =
        after != pinned_ranges().begin() && address < std::prev(after)->first + std::prev(after)->second;
    return give(attributes, {pinned ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered});
}
cudaError_t cudaMemcpyAsync(void* to, const void* /*from*/, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (kind == cudaMemcpyDeviceToHost && !stream_of(stream).capture) {
        std::memset(to, 0, bytes);
    }
    return launch(stream,
                  {.kind = CudaNodeKind::copy, .grid = {kind}, .bytes = static_cast<std::int64_t>(bytes)});
}
cudaError_t cudaMemsetAsync(void* /*to*/, int /*value*/, std::size_t bytes, cudaStream_t stream) {
    return launch(stream, {.kind = CudaNodeKind::fill, .bytes = static_cast<std::int64_t>(bytes)});
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
    Stream& made = idle_driver().new_stream();
    made.blocking = flags != cudaStreamNonBlocking;
    return give(stream, reinterpret_cast<cudaStream_t>(&made));
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
    return cudaStreamCreateWithFlags(stream, flags);
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return call([&] { idle_driver().synchronize(stream_of(stream)); });
}
cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return cudaStreamSynchronize(stream);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
    return call([&] { idle_driver().wait(stream_of(stream), own<Event>(event)); });
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
    return give(event, reinterpret_cast<cudaEvent_t>(new Event));
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return call([&] { delete &own<Event>(event); });
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return call([&] { idle_driver().record(own<Event>(event), stream_of(stream)); });
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
    return cudaEventRecord(event, stream);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return call([&] { idle_driver().synchronize(own<Event>(event)); });
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
    return cudaEventSynchronize(event);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    return give(mode, static_cast<cudaStreamCaptureMode>(
                          std::exchange(Driver::thread_mode, static_cast<CaptureMode>(*mode))));
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return call(
        [&] { idle_driver().begin_capture(stream_of(stream), *new Graph, static_cast<CaptureMode>(mode)); });
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    Graph* captured = stream_of(stream).capture ? stream_of(stream).capture->graph : nullptr;
    *graph = nullptr;
    return call([&] {
        idle_driver().end_capture(stream_of(stream)), *graph = reinterpret_cast<cudaGraph_t>(captured);
    });
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    const std::shared_ptr<OpenCapture>& capture = stream_of(stream).capture;
    return give(status, !capture               ? cudaStreamCaptureStatusNone
                        : capture->invalidated ? cudaStreamCaptureStatusInvalidated
                                               : cudaStreamCaptureStatusActive);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** frontier, const cudaGraphEdgeData** edges,
                                     std::size_t* count) {
    if (const Stream& stream = stream_of(handle); stream.capture && !stream.capture->invalidated) {
        give(id, stream.capture->graph->id);
        give(graph, reinterpret_cast<cudaGraph_t>(stream.capture->graph));
        give(frontier, reinterpret_cast<const cudaGraphNode_t*>(stream.frontier.data()));
        give(edges, nullptr);
        give(count, stream.frontier.size());
    }
    return cudaStreamIsCapturing(handle, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
    return call([&] {
        std::vector<Node*> found;
        for (Node& node : own<Graph>(graph).nodes) {
            found.push_back(&node);
        }
        copy_nodes(found, nodes, count);
    });
}
cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* needs,
                                         cudaGraphEdgeData* /*edges*/, std::size_t* count) {
    return call([&] { copy_nodes(own<Node>(node).needs, needs, count); });
}
cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
    return give(type, static_cast<cudaGraphNodeType>(own<Node>(node).work.description.kind));
}
cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* copy) {
    const CudaNode& work = own<Node>(node).work.description;
    return give(copy, {.extent = {static_cast<std::size_t>(work.bytes), 1, 1},
                       .kind = static_cast<cudaMemcpyKind>(work.grid[0])});
}
cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* fill) {
    return give(fill, {.elementSize = 1,
                       .width = static_cast<std::size_t>(own<Node>(node).work.description.bytes),
                       .height = 1});
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
    return call([&] {
        *executable =
            reinterpret_cast<cudaGraphExec_t>(new Executable(idle_driver().instantiate(own<Graph>(graph))));
        announce_clones(own<Executable>(*executable));
    });
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
    return cudaGraphInstantiate(executable, graph, flags);
}
cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned enabled) {
    return call([&] {
        std::set<const Node*>& disabled = own<Executable>(executable).disabled;
        enabled != 0 ? void(disabled.erase(&own<Node>(node))) : void(disabled.insert(&own<Node>(node)));
    });
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    return call([&] { idle_driver().launch(own<Executable>(executable), stream_of(stream)); });
}
cudaError_t cudaGraphDebugDotPrint(cudaGraph_t graph, const char* path, unsigned /*flags*/) {
    return call([&] {
        std::ofstream file(path);
        file << "digraph dot {\n";
        for (const Node& node : own<Graph>(graph).nodes) {
            for (const Node* need : node.needs) {
                file << need->id << " -> " << node.id << ";\n";
            }
        }
        file << "}\n";
    });
}
// An executable graph may outlive its graph, so graphs are never freed.
cudaError_t cudaGraphDestroy(cudaGraph_t /*graph*/) {
    return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return call([&] { delete &own<Executable>(executable); });
}

// PyTorch asks the driver itself for this.
CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* flags, int* active) {
    *flags = 0;
    *active = 1;
    return CUDA_SUCCESS;
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
