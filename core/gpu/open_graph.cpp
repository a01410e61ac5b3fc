#include "core/gpu/open_graph.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/gpu/streams.h"
#include "core/trace/kernel_text.h"

namespace graphstep {

OpenGraph::OpenGraph(Gpu& gpu, CudaGraph& graph) : gpu_(gpu), graph_(graph), origin_(gpu.current_stream()) {
    gpu.synchronize();
    gpu.empty_cache();
    graph.begin();
    id_ = gpu.capture_state(origin_).id;
}

OpenGraph::~OpenGraph() {
    try {
        if (open_) {
            // A capture that ends well cleans up after itself, which a failed one does only in part.
            const StreamScope on_origin(gpu_, origin_);
            for (StreamHandle side : side_streams_) {
                if (intact()) {
                    gpu_.wait(origin_, gpu_.record(side));
                }
            }
            graph_.end();
        }
    } catch (const std::exception& error) {
        spdlog::debug("a capture that was given up ended with: {}", error.what());
    }
}

bool OpenGraph::intact() {
    return gpu_.capture_state(origin_).status == CaptureState::Status::active;
}

bool OpenGraph::takes_current_stream() {
    const CaptureState state = gpu_.capture_state(gpu_.current_stream());
    return state.status == CaptureState::Status::active && state.id == id_;
}

void OpenGraph::claim_with_ancestors(NodeHandle last, OpId owner) {
    // One op can add a chain of thousands of nodes, which is too deep to recurse into.
    for (std::vector<NodeHandle> open{last}; !open.empty();) {
        NodeHandle handle = open.back();
        if (ids_.contains(handle)) {
            open.pop_back();
            continue;
        }
        const std::size_t waiting = open.size();
        CudaNode node{.op = owner};
        for (NodeHandle need : graph_.needs_of(handle)) {
            const auto known = ids_.find(need);
            known == ids_.end() ? open.push_back(need) : node.needs.push_back(known->second);
        }
        if (open.size() == waiting) {
            std::ranges::sort(node.needs);
            ids_.emplace(handle, static_cast<KernelId>(nodes_.size()));
            nodes_.push_back(std::move(node));
            handles_.push_back(handle);
        }
    }
}

int OpenGraph::claim_new_nodes(OpId owner) {
    if (!intact()) {
        return 0;
    }
    const std::size_t before = nodes_.size();
    if (takes_current_stream()) {
        StreamHandle current = gpu_.current_stream();
        if (current != origin_) {
            side_streams_.insert(current);
        }
        for (NodeHandle last : gpu_.capture_state(current).frontier) {
            claim_with_ancestors(last, owner);
        }
    }
    // Walking back from the stream is linear, but misses a stream that a library has forked for itself.
    if (graph_.node_count() != nodes_.size()) {
        for (NodeHandle node : graph_.nodes()) {
            claim_with_ancestors(node, owner);
        }
    }
    return static_cast<int>(nodes_.size() - before);
}

KernelId OpenGraph::last_unjoined() {
    if (!intact()) {
        return no_id;
    }
    std::vector<bool> joined(nodes_.size());
    for (NodeHandle last : gpu_.capture_state(origin_).frontier) {
        joined[ids_.at(last)] = true;
    }
    for (auto id = static_cast<KernelId>(nodes_.size()) - 1; id >= 0; --id) {
        if (!joined[id]) {
            return id;
        }
        for (const KernelId need : nodes_[id].needs) {
            joined[need] = true;
        }
    }
    return no_id;
}

void OpenGraph::finish() {
    const StreamScope on_origin(gpu_, origin_);
    open_ = false;
    graph_.end();
    for (std::size_t id = 0; id < nodes_.size(); ++id) {
        CudaNode described = graph_.describe(handles_[id]);
        described.name = demangled(described.name);
        described.op = nodes_[id].op;
        described.needs = std::move(nodes_[id].needs);
        nodes_[id] = std::move(described);
    }
}

}  // namespace graphstep
