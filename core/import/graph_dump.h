#pragma once

#include "core/import/text_source.h"
#include "core/trace/capture.h"

namespace graphstep {

/// What cudaGraphDebugDotPrint or CUDAGraph.debug_dump wrote. It has no times and no streams.
struct GraphDump {
    static constexpr std::int64_t most_bytes = 512'000'000;

    struct Node {
        /// Its `needs` are places in `nodes`.
        CudaNode cuda;
        /// "graph_1_node_0"
        std::string id;
        /// "graph_1"
        std::string graph;
        /// The graphs that it runs: a child, or the bodies of a conditional.
        std::vector<std::string> children;
        /// Whether the dump says how it is launched, or how many bytes it moves.
        bool has_size = false;

        std::string title() const;
        /// "<<<1×1×1, 128×1×1>>>", "4.10 kB", or nothing.
        std::string size_text() const;
    };

    std::string title;
    std::vector<Node> nodes;
    std::int64_t edges = 0;
    std::vector<std::string> warnings;
};

/// Throws `InputError`.
GraphDump import_graph_dump(
    const std::filesystem::path& path, const ImportProgress& progress = [](double) {});

}  // namespace graphstep
