#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

/// A digraph in the DOT language, as far as a dump of a CUDA graph needs it.
struct DotFile {
    struct Node {
        std::string id;
        std::string label;
        std::string shape;
        /// The innermost subgraph that first mentions it, or empty.
        std::string cluster;
    };
    std::vector<Node> nodes;
    std::vector<std::pair<int, int>> edges;
    /// By a subgraph's name.
    std::map<std::string, std::string> cluster_labels;
    /// Where the text stops short, or empty.
    std::string cut_at;
};

/// Graphviz is not used, since the command must work without it. Throws `InputError` that begins with `name`.
DotFile parse_dot(std::string_view text, const std::string& name);

}  // namespace graphstep
