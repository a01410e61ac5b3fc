#pragma once

#include <set>
#include <unordered_map>

#include "core/gpu/gpu.h"

namespace graphstep {

/// A stream capture under way, which knows what added each node. It never leaves a capture open.
class OpenGraph {
public:
    /// Begins capturing into `graph` on the current stream.
    OpenGraph(Gpu& gpu, CudaGraph& graph);
    OpenGraph(const OpenGraph&) = delete;
    OpenGraph& operator=(const OpenGraph&) = delete;
    ~OpenGraph();

    /// Whether nothing has broken the capture so far.
    bool intact();
    /// Whether work on the current stream goes into this capture.
    bool takes_current_stream();
    /// Gives the nodes that have appeared since the last call to `owner`, and says how many they are.
    int claim_new_nodes(OpId owner);
    /// The last node that the origin does not wait for, or `no_id`. Ending the capture would fail on it.
    KernelId last_unjoined();

    /// Throws `GpuError` if the capture is broken.
    void finish();
    /// In the order of their claims, each after those that it needs. Described only once `finish` is through.
    const std::vector<CudaNode>& nodes() const { return nodes_; }
    const std::vector<NodeHandle>& handles() const { return handles_; }

private:
    void claim_with_ancestors(NodeHandle last, OpId owner);

    Gpu& gpu_;
    CudaGraph& graph_;
    StreamHandle origin_;
    std::uint64_t id_ = 0;
    bool open_ = true;
    std::set<StreamHandle> side_streams_;
    std::vector<CudaNode> nodes_;
    std::vector<NodeHandle> handles_;
    std::unordered_map<NodeHandle, KernelId> ids_;
};

}  // namespace graphstep
