#include "core/cuda/graph_nodes.h"

#include <cuda.h>

#include "core/cuda/cuda_calls.h"

namespace graphstep {
namespace {

/// Linking the driver would keep graphstep from starting without one. Null if this driver is too old.
template <typename Function>
Function* driver_function(const char* name, unsigned version) {
    void* address = nullptr;
    cudaDriverEntryPointQueryResult found = cudaDriverEntryPointSymbolNotFound;
    const bool asked =
        succeeded(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, &found));
    return asked && found == cudaDriverEntryPointSuccess ? reinterpret_cast<Function*>(address) : nullptr;
}

// The runtime's own calls refuse kernels that belong to another library, such as cuDNN.
CudaNode describe_kernel(cudaGraphNode_t node) {
    static auto* const get_parameters =
        driver_function<decltype(cuGraphKernelNodeGetParams)>("cuGraphKernelNodeGetParams", 12000);
    static auto* const function_name = driver_function<decltype(cuFuncGetName)>("cuFuncGetName", 12030);
    static auto* const kernel_name = driver_function<decltype(cuKernelGetName)>("cuKernelGetName", 12030);
    CUDA_KERNEL_NODE_PARAMS launch{};
    if (get_parameters == nullptr || get_parameters(node, &launch) != CUDA_SUCCESS) {
        return {};
    }
    const char* name = nullptr;
    const bool named =
        (launch.func != nullptr && function_name != nullptr &&
         function_name(&name, launch.func) == CUDA_SUCCESS) ||
        (launch.kern != nullptr && kernel_name != nullptr && kernel_name(&name, launch.kern) == CUDA_SUCCESS);
    return {CudaNodeKind::kernel,
            named && name != nullptr ? name : "",
            {launch.gridDimX, launch.gridDimY, launch.gridDimZ},
            {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
            launch.sharedMemBytes};
}

CudaNode describe_copy(cudaGraphNode_t node) {
    cudaMemcpy3DParms copy{};
    if (!succeeded(cudaGraphMemcpyNodeGetParams(node, &copy))) {
        return {CudaNodeKind::copy};
    }
    return {.kind = CudaNodeKind::copy,
            .name = copy.kind == cudaMemcpyHostToDevice     ? "to device"
                    : copy.kind == cudaMemcpyDeviceToHost   ? "to host"
                    : copy.kind == cudaMemcpyDeviceToDevice ? "on device"
                                                            : "",
            .bytes = static_cast<std::int64_t>(copy.extent.width * copy.extent.height * copy.extent.depth)};
}

CudaNode describe_fill(cudaGraphNode_t node) {
    cudaMemsetParams fill{};
    const bool known = succeeded(cudaGraphMemsetNodeGetParams(node, &fill));
    return {.kind = CudaNodeKind::fill,
            .bytes = known ? static_cast<std::int64_t>(fill.width * fill.height * fill.elementSize) : 0};
}

}  // namespace

std::size_t count_nodes(cudaGraph_t graph) {
    std::size_t count = 0;
    require_success(cudaGraphGetNodes(graph, nullptr, &count));
    return count;
}

std::vector<NodeHandle> list_nodes(cudaGraph_t graph) {
    std::size_t count = count_nodes(graph);
    std::vector<cudaGraphNode_t> nodes(count);
    if (count > 0) {
        require_success(cudaGraphGetNodes(graph, nodes.data(), &count));
    }
    return {nodes.begin(), nodes.end()};
}

std::vector<NodeHandle> list_needs(cudaGraphNode_t node) {
#if CUDART_VERSION >= 13000
    const auto get_dependencies = &cudaGraphNodeGetDependencies;
#else
    const auto get_dependencies = &cudaGraphNodeGetDependencies_v2;
#endif
    std::size_t count = 0;
    require_success(get_dependencies(node, nullptr, nullptr, &count));
    std::vector<cudaGraphNode_t> needs(count);
    std::vector<cudaGraphEdgeData> edges(count);
    if (count > 0) {
        require_success(get_dependencies(node, needs.data(), edges.data(), &count));
    }
    return {needs.begin(), needs.end()};
}

CudaNode describe_node(cudaGraphNode_t node) {
    cudaGraphNodeType type{};
    if (!succeeded(cudaGraphNodeGetType(node, &type))) {
        return {CudaNodeKind::other};
    }
    switch (type) {
        case cudaGraphNodeTypeKernel:
            return describe_kernel(node);
        case cudaGraphNodeTypeMemcpy:
            return describe_copy(node);
        case cudaGraphNodeTypeMemset:
            return describe_fill(node);
        case cudaGraphNodeTypeEmpty:
            return {CudaNodeKind::empty};
        case cudaGraphNodeTypeHost:
            return {CudaNodeKind::host_call};
        case cudaGraphNodeTypeGraph:
            return {CudaNodeKind::child_graph};
        case cudaGraphNodeTypeWaitEvent:
            return {CudaNodeKind::event, "wait"};
        case cudaGraphNodeTypeEventRecord:
            return {CudaNodeKind::event, "record"};
        case cudaGraphNodeTypeMemAlloc:
            return {CudaNodeKind::memory, "allocation"};
        case cudaGraphNodeTypeMemFree:
            return {CudaNodeKind::memory, "release"};
        case cudaGraphNodeTypeConditional:
            return {CudaNodeKind::conditional};
        default:
            return {CudaNodeKind::other};
    }
}

}  // namespace graphstep
