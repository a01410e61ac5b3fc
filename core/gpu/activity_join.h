#pragma once

#include <span>

#include "core/gpu/gpu.h"

// Turns CUPTI's records of one execution into events that know their op. Times start at its first record.
namespace graphstep {

struct JoinedActivity {
    GpuTrace trace;
    /// In the order of their starts.
    std::vector<GpuEvent> events;

    std::int64_t duration_ns() const;
};

/// Each op's calls carried its id as their mark. `nodes` are those of a graph of the same ops, if there is
/// one: an op's work is joined to them where it is the same work in the same order.
JoinedActivity join_eager(const Activity& activity, std::span<const CudaNode> nodes);

/// A graph as CUPTI knew it before it was instantiated.
struct ProfiledGraph {
    std::span<const CudaNode> nodes;
    /// By node.
    std::vector<std::uint64_t> captured_ids;
    std::uint32_t executable_id = 0;
};

/// For one launch of the graph. The events name nodes of `listed`, a graph of the same ops.
JoinedActivity join_launch(const Activity& activity, Execution execution, const ProfiledGraph& graph,
                           std::span<const CudaNode> listed);

/// By op, from the start of its first work on the device to the end of its last. An op without any takes no
/// time, where the one before it ended.
std::vector<Interval> op_intervals(std::span<const GpuEvent> events, std::size_t ops);

}  // namespace graphstep
