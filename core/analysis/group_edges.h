#pragma once

#include <vector>

#include "core/analysis/outline.h"
#include "core/analysis/streams/stream_analysis.h"

namespace graphstep {

/// What passes between two children of one outline group, or across the group's border.
struct GroupEdge {
    /// As `from`, data that enters the group; as `to`, data that leaves it.
    static constexpr NodeId border = -1;

    NodeId from = border;
    NodeId to = border;
    /// The first of the tensors that the edge carries, or `no_id` if it only keeps an order.
    TensorId tensor = no_id;
    /// Whether it stands for a wait between streams, and for a step of the critical path.
    bool waits = false;
    bool critical = false;
};

/// By outline node, the edges to draw inside it. The root's border is the run's inputs and outputs.
/// What a backward pass reads from its forward pass shows as one edge between the phases.
std::vector<std::vector<GroupEdge>> group_edges(const Capture& capture, const Outline& outline,
                                                const StreamAnalysis& analysis);

}  // namespace graphstep
