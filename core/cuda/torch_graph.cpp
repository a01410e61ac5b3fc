#include "core/cuda/torch_graph.h"

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/core/Generator.h>
#include <ATen/cuda/CUDAGraph.h>
#include <ATen/ops/empty.h>
#include <torch/version.h>

#include "core/cuda/cuda_calls.h"
#include "core/cuda/graph_nodes.h"

namespace graphstep {
namespace {

constexpr int torch_release = TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR;

/// For steps of a recovery that some releases have taken already, and then refuse to repeat.
template <typename Action>
void unless_done(const Action& action) {
    try {
        action();
    } catch (const c10::Error&) {
        static_cast<void>(cudaGetLastError());
    }
}

/// From 2.14 on, a generator registers itself when it is first used.
template <typename Graph>
void register_generator(Graph& graph, const at::Generator& generator) {
    if constexpr (requires { graph.register_generator_state(generator); }) {
        graph.register_generator_state(generator);
    }
}

class TorchGraph : public CudaGraph {
public:
    void add_generator(const at::Generator& generator) override {
        through_torch([&] { register_generator(graph_, generator); });
        generators_.push_back(generator);
    }

    void begin() override {
        through_torch([&] { graph_.capture_begin(pool_, mode()); });
        cudaStreamCaptureStatus status{};
        require_success(
            cudaStreamGetCaptureInfo(c10::cuda::getCurrentCUDAStream().stream(), &status, nullptr, &raw_));
    }

    void end() override {
        raw_ = nullptr;
        try {
            through_torch([&] { graph_.capture_end(); });
        } catch (const GpuError&) {
            recover();
            throw;
        }
        raw_ = graph_.raw_cuda_graph();
    }

    std::size_t node_count() override { return count_nodes(raw_); }
    std::vector<NodeHandle> nodes() override { return list_nodes(raw_); }
    std::vector<NodeHandle> needs_of(NodeHandle node) override {
        return list_needs(static_cast<cudaGraphNode_t>(node));
    }
    CudaNode describe(NodeHandle node) override { return describe_node(static_cast<cudaGraphNode_t>(node)); }

    void instantiate() override {
        through_torch([&] { graph_.instantiate(); });
    }

    void set_enabled(NodeHandle node, bool enabled) override {
        require_success(
            cudaGraphNodeSetEnabled(executable(), static_cast<cudaGraphNode_t>(node), enabled ? 1 : 0));
    }

    void launch() override {
        through_torch([&] { graph_.replay(); });
    }

    cudaGraphExec_t executable() {
        return through_torch([&] { return graph_.raw_cuda_graph_exec(); });
    }

private:
    cudaStreamCaptureMode mode() const {
        return leaves_other_threads_alone ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeGlobal;
    }

    /// Older releases throw from `capture_end` before they have told anyone that the capture is over.
    void recover() {
        static_cast<void>(cudaGetLastError());
        unless_done(
            [&] { c10::cuda::CUDACachingAllocator::endAllocateToPool(c10::cuda::current_device(), pool_); });
        unless_done([&] { at::getHostAllocator(at::kCUDA)->end_allocate_to_pool(pool_); });
        if constexpr (torch_release < 214) {
            unless_done(
                [&] { c10::cuda::CUDACachingAllocator::releasePool(c10::cuda::current_device(), pool_); });
        }
        if constexpr (torch_release < 212) {
            // Only a capture that succeeds takes generators out of capture mode. An empty one warns.
            unless_done([&] {
                const at::Tensor byte = at::empty({1}, at::TensorOptions(at::kCUDA).dtype(at::kByte));
                at::cuda::CUDAGraph small;
                for (const at::Generator& generator : generators_) {
                    register_generator(small, generator);
                }
                small.capture_begin({0, 0}, mode());
                succeeded(cudaMemsetAsync(byte.mutable_data_ptr(), 0, 1,
                                          c10::cuda::getCurrentCUDAStream().stream()));
                small.capture_end();
            });
        }
    }

    at::cuda::CUDAGraph graph_{/*keep_graph=*/true};
    /// The graph does not tell its own after a failure.
    c10::MempoolId_t pool_ = at::cuda::graph_pool_handle();
    cudaGraph_t raw_ = nullptr;
    std::vector<at::Generator> generators_;
};

}  // namespace

std::unique_ptr<CudaGraph> new_torch_graph() {
    return through_torch([] { return std::make_unique<TorchGraph>(); });
}

cudaGraphExec_t executable_of(CudaGraph& graph) {
    return dynamic_cast<TorchGraph&>(graph).executable();
}

}  // namespace graphstep
