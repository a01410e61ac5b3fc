#pragma once

#include "core/import/graph_dump.h"

namespace graphstep {

/// A dump in the shape that the graph's analysis and view take: a node is an op, an edge a tensor, and a
/// child graph or a conditional a module call. It has no times.
struct DumpCapture {
    /// Throws `InputError` if edges lead in a circle, or graphs nest too deeply.
    explicit DumpCapture(GraphDump imported);

    const GraphDump::Node& node_of(OpId op) const { return dump.nodes[node_of_op[op]]; }

    GraphDump dump;
    Capture capture;
    std::vector<int> node_of_op;
};

}  // namespace graphstep
