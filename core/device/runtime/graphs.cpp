// Graphs: their nodes, their executables, and what they keep alive.

#include <algorithm>
#include <fstream>

#include "core/device/runtime/calls.h"

using namespace graphstep;
using namespace graphstep::runtime;
using device::Executable;
using device::Node;

namespace {

/// The graphs that the program has a handle of.
struct GraphHandles {
    std::mutex mutex;
    std::map<cudaGraph_t, std::shared_ptr<device::Graph>> graphs;
};

GraphHandles& graph_handles() {
    static auto* const handles = new GraphHandles;
    return *handles;
}

std::shared_ptr<device::Graph> graph_of(cudaGraph_t handle) {
    const std::scoped_lock lock(graph_handles().mutex);
    const auto found = graph_handles().graphs.find(handle);
    if (found == graph_handles().graphs.end()) {
        fail(cudaErrorInvalidValue);
    }
    return found->second;
}

void give_nodes(const std::vector<Node*>& found, cudaGraphNode_t* nodes, std::size_t* count) {
    for (std::size_t index = 0; nodes != nullptr && index < std::min(*count, found.size()); ++index) {
        nodes[index] = reinterpret_cast<cudaGraphNode_t>(found[index]);
    }
    *count = found.size();
}

std::vector<Node*> nodes_of(device::Graph& graph, bool (*is_wanted)(const Node&)) {
    std::vector<Node*> found;
    for (Node& node : graph.nodes) {
        if (is_wanted(node)) {
            found.push_back(&node);
        }
    }
    return found;
}

/// Each of CUDA's references to the object is one of these.
using UserObject = std::vector<std::shared_ptr<void>>;

}  // namespace

cudaGraph_t graphstep::runtime::handle_of(std::shared_ptr<device::Graph> graph) {
    const std::scoped_lock lock(graph_handles().mutex);
    auto* const handle = reinterpret_cast<cudaGraph_t>(graph.get());
    graph_handles().graphs[handle] = std::move(graph);
    return handle;
}

CUDA_ENTRY cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return call([&] {
        // Its user objects end after the lock is released.
        const std::shared_ptr<device::Graph> last = graph_of(graph);
        const std::scoped_lock lock(graph_handles().mutex);
        graph_handles().graphs.erase(graph);
    });
}
CUDA_ENTRY cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
    return call(
        [&] { give_nodes(nodes_of(*graph_of(graph), [](const Node&) { return true; }), nodes, count); });
}
CUDA_ENTRY cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
    return call([&] {
        give_nodes(nodes_of(*graph_of(graph), [](const Node& node) { return node.needs.empty(); }), nodes,
                   count);
    });
}

// CUDA 13 gave the second versions of these the plain names.
#if CUDART_VERSION >= 13000
#define WITH_EDGE_DATA(name) name
#else
#define WITH_EDGE_DATA(name) name##_v2
CUDA_ENTRY cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* needs,
                                                    std::size_t* count) {
    return cudaGraphNodeGetDependencies_v2(node, needs, nullptr, count);
}
CUDA_ENTRY cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                                         std::size_t* count) {
    return cudaGraphGetEdges_v2(graph, from, to, nullptr, count);
}
#endif

CUDA_ENTRY cudaError_t WITH_EDGE_DATA(cudaGraphNodeGetDependencies)(cudaGraphNode_t node,
                                                                    cudaGraphNode_t* needs,
                                                                    cudaGraphEdgeData* /*edges*/,
                                                                    std::size_t* count) {
    return call([&] { give_nodes(own<Node>(node).needs, needs, count); });
}
CUDA_ENTRY cudaError_t WITH_EDGE_DATA(cudaGraphGetEdges)(cudaGraph_t graph, cudaGraphNode_t* from,
                                                         cudaGraphNode_t* to, cudaGraphEdgeData* /*edges*/,
                                                         std::size_t* count) {
    return call([&] {
        std::vector<Node*> sources;
        std::vector<Node*> targets;
        for (Node& node : graph_of(graph)->nodes) {
            sources.insert(sources.end(), node.needs.begin(), node.needs.end());
            targets.resize(sources.size(), &node);
        }
        std::size_t room = *count;
        give_nodes(sources, from, &room);
        give_nodes(targets, to, count);
    });
}

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's, from 13.1 on
CUDA_ENTRY cudaError_t cudaGraphNodeGetToolsId(cudaGraphNode_t node, unsigned long long* id) {
    return call([&] { *id = own<Node>(node).id; });
}
CUDA_ENTRY cudaError_t cudaGraphExecGetId(cudaGraphExec_t executable, unsigned* id) {
    return call([&] { *id = own<Executable>(executable).id; });
}
// NOLINTEND(readability-identifier-naming)

CUDA_ENTRY cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
    return call([&] {
        const CudaNode& work = own<Node>(node).work.description;
        *type = work.kind == CudaNodeKind::kernel      ? cudaGraphNodeTypeKernel
                : work.kind == CudaNodeKind::copy      ? cudaGraphNodeTypeMemcpy
                : work.kind == CudaNodeKind::fill      ? cudaGraphNodeTypeMemset
                : work.kind == CudaNodeKind::host_call ? cudaGraphNodeTypeHost
                : work.name == "wait"                  ? cudaGraphNodeTypeWaitEvent
                                                       : cudaGraphNodeTypeEventRecord;
    });
}
CUDA_ENTRY cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* copy) {
    return call([&] {
        const CudaNode& work = own<Node>(node).work.description;
        *copy = {.extent = {static_cast<std::size_t>(work.bytes), 1, 1},
                 .kind = work.name == "to device" ? cudaMemcpyHostToDevice
                         : work.name == "to host" ? cudaMemcpyDeviceToHost
                                                  : cudaMemcpyDeviceToDevice};
    });
}
CUDA_ENTRY cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* fill) {
    return call([&] {
        *fill = {.elementSize = 1,
                 .width = static_cast<std::size_t>(own<Node>(node).work.description.bytes),
                 .height = 1};
    });
}
CUDA_ENTRY cudaError_t cudaGraphDebugDotPrint(cudaGraph_t graph, const char* path, unsigned /*flags*/) {
    return call([&] {
        if (!(std::ofstream(path) << device::dot_text(*graph_of(graph)) << std::flush)) {
            fail(cudaErrorInvalidValue);
        }
    });
}

CUDA_ENTRY cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                            unsigned long long /*flags*/) {
    return call([&] {
        *executable =
            reinterpret_cast<cudaGraphExec_t>(new Executable(driver().instantiate(graph_of(graph))));
        announce_clones(own<Executable>(*executable));
    });
}
CUDA_ENTRY cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                                     unsigned long long flags) {
    return cudaGraphInstantiate(executable, graph, flags);
}
CUDA_ENTRY cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node,
                                               unsigned enabled) {
    return call([&] { own<Executable>(executable).set_enabled(own<Node>(node), enabled != 0); });
}
CUDA_ENTRY cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    return call([&] { driver().launch(own<Executable>(executable), stream_of(stream)); });
}
CUDA_ENTRY cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return call([&] { delete &own<Executable>(executable); });
}

CUDA_ENTRY cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* pointer, cudaHostFn_t destroy,
                                            unsigned references, unsigned /*flags*/) {
    return give(object, reinterpret_cast<cudaUserObject_t>(
                            new UserObject(references, std::shared_ptr<void>(pointer, destroy))));
}
CUDA_ENTRY cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
    return call([&] {
        auto& references = own<UserObject>(object);
        references.resize(references.size() - std::min<std::size_t>(count, references.size()));
        if (references.empty()) {
            delete &references;
        }
    });
}
CUDA_ENTRY cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                                 unsigned flags) {
    return call([&] {
        graph_of(graph)->user_objects.push_back(own<UserObject>(object).back());
        return flags == cudaGraphUserObjectMove ? cudaUserObjectRelease(object, count) : cudaSuccess;
    });
}
