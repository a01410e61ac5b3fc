#pragma once

#include "core/analysis/streams/stream_analysis.h"
#include "core/engine/replay/replayer.h"
#include "core/gpu/open_graph.h"
#include "core/gpu/streams.h"

namespace graphstep {

/// `cap`, or else as many streams as a GPU has queues for. Each can cost a cuBLAS workspace.
int gpu_streams(int cap);

/// A run's ops as a CUDA graph. Like any graph it works on fixed memory: values go in by being copied there.
class GraphReplay {
public:
    /// `in_place` gives the device's memory no buffers, so a launch changes what `start` shares.
    enum class Writes { to_buffers, in_place };

    /// Warms the ops up from `start`, and captures them on the schedule's streams. Inputs, memory that the
    /// ops write and `replaceable` storages get buffers; other memory is shared with `start`. Throws
    /// `ReplayError` if an op cannot be captured, or `GpuError`.
    GraphReplay(Gpu& gpu, const Replayer& start, const TaskGraph& tasks, const Schedule& schedule,
                const std::vector<StorageId>& replaceable = {}, Writes writes = Writes::to_buffers);

    const Run& run() const { return replayer_.plan().run(); }
    int streams() const { return streams_; }
    /// In the order of the ops, so that no node depends on a later one.
    const std::vector<CudaNode>& nodes() const { return nodes_; }
    const std::vector<NodeHandle>& handles() const { return handles_; }
    CudaGraph& graph() { return *graph_; }

    /// Whether each storage that has no buffer is in `state` what it was at capture.
    bool can_load(const RunState& state) const;
    void load(const RunState& state);
    void load_generators(const std::vector<at::Tensor>& states);

    /// Launches the nodes from `first` up to but excluding `end` on the current stream, and waits for them.
    void launch(KernelId first, KernelId end);
    void launch() { launch(0, static_cast<KernelId>(nodes_.size())); }
    /// Makes the executable graph afresh, so that a profiler can see that.
    void instantiate();

    /// The graph's own memory, which a launch overwrites. Memory is reused within a launch, so a tensor has
    /// its values only between the ops that make it and last use it.
    at::Tensor value(TensorId tensor) const { return replayer_.value(tensor); }
    const Memory& memory(StorageId storage) const { return replayer_.state().memory[storage]; }
    bool has_memory(TensorId tensor) const { return replayer_.has_value(tensor); }

private:
    void make_buffers(const std::vector<StorageId>& replaceable, Writes writes);
    void make_generators();
    void issue(Replayer& replayer, const TaskGraph& tasks, const Schedule& schedule, const Memory& stand_in,
               OpenGraph* capture);

    Gpu& gpu_;
    int streams_;
    StreamLease lease_;
    std::unique_ptr<CudaGraph> graph_;
    /// Holds the buffers and the outputs, and borrows the rest.
    Replayer replayer_;
    /// By storage.
    std::vector<bool> buffered_;
    std::vector<CudaNode> nodes_;
    std::vector<NodeHandle> handles_;
    std::pair<KernelId, KernelId> enabled_;
};

}  // namespace graphstep
