#pragma once

#include <string>
#include <vector>

#include "core/trace/capture.h"

namespace graphstep {

using NodeId = std::int32_t;

/// An op, or a group of consecutive ops.
struct OutlineNode {
    enum class Kind {
        root,
        phase,   ///< forward, backward, update
        module,  ///< one call of a module, or the backward ops of one
        part,    ///< a stretch of a group that has too many children to show at once
        op,
        kernel,  ///< a node of the CUDA graph, inside the op that launched it
        repeat,  ///< in the graph alone: siblings that are alike
    };
    Kind kind = Kind::root;
    NodeId parent = no_id;
    int depth = 0;
    /// Its position among its parent's children.
    int row = 0;
    IdList children;
    OpId first_op = 0;
    OpId end_op = 0;
    CallId call = no_id;
    KernelId kernel = no_id;
    /// How many of its ops launch work.
    int tasks = 0;
    /// Relative to the enclosing module: "conv1", "backward", "add".
    InternedString title;
    /// A module's type.
    InternedString detail;
    /// The recorded time inside its ops. A kernel's is its time in the graph, or -1.
    std::int64_t duration_ns = 0;

    /// An op, or one of its kernels.
    bool is_within_op() const { return kind == Kind::op || kind == Kind::kernel; }
};

/// A run's ops nested by phase and module, as the op tree and the timeline show them.
/// Groups are stretches of the run, so data flows between siblings in one direction only.
struct Outline {
    static constexpr NodeId root = 0;
    /// No group has more children, though an op may have more kernels.
    static constexpr int most_children = 120;

    /// A parent precedes its children.
    std::vector<OutlineNode> nodes;
    std::vector<NodeId> node_of_op;
    std::vector<NodeId> node_of_kernel;

    const OutlineNode& operator[](NodeId node) const { return nodes[node]; }
};

/// Of the main run.
Outline build_outline(const Capture& capture);

/// The tensor to show for a node: a module's first output, else the last tensor its ops produced.
TensorId headline_tensor(const Run& run, const OutlineNode& node);

}  // namespace graphstep
