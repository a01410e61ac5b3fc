#include "core/import/graph_dump.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/sort_unique.h"
#include "core/base/text.h"
#include "core/import/dot_parser.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

/// The cells of a record, or the lines of a plain label, without their escapes.
std::vector<std::string> cells_of(const DotFile::Node& node) {
    const bool is_record = node.shape == "record" || node.shape == "Mrecord";
    std::vector<std::string> cells(1);
    for (std::size_t at = 0; at < node.label.size(); ++at) {
        const bool escaped = node.label[at] == '\\' && at + 1 < node.label.size();
        const char character = node.label[escaped ? ++at : at];
        if (escaped ? character == 'n'
                    : character == '\n' ||
                          (is_record && (character == '|' || character == '{' || character == '}'))) {
            cells.emplace_back();
        } else {
            cells.back() += character;
        }
    }
    for (std::string& cell : cells) {
        cell = std::string(trimmed(cell));
    }
    std::erase(cells, "");
    return cells;
}

std::optional<CudaNodeKind> kind_named(std::string_view word) {
    constexpr std::array<std::pair<std::string_view, CudaNodeKind>, 14> kinds{{
        {"KERNEL", CudaNodeKind::kernel},
        {"MEMCPY", CudaNodeKind::copy},
        {"MEMSET", CudaNodeKind::fill},
        {"EMPTY", CudaNodeKind::empty},
        {"HOST", CudaNodeKind::host_call},
        {"GRAPH", CudaNodeKind::child_graph},
        {"EVENT_RECORD", CudaNodeKind::event},
        {"EVENT_WAIT", CudaNodeKind::event},
        {"MEM_ALLOC", CudaNodeKind::memory},
        {"MEM_FREE", CudaNodeKind::memory},
        {"CONDITIONAL", CudaNodeKind::conditional},
        {"BATCH_MEM_OP", CudaNodeKind::other},
        {"EXT_SEMAS_SIGNAL", CudaNodeKind::other},
        {"EXT_SEMAS_WAIT", CudaNodeKind::other},
    }};
    const auto found = std::ranges::find(kinds, word, &std::pair<std::string_view, CudaNodeKind>::first);
    return found == kinds.end() ? std::nullopt : std::optional(found->second);
}

bool names_a_graph(std::string_view cell) {
    return cell.starts_with("graph_") && parse_integer(cell.substr(6));
}

/// Takes "128" or "{8,4,1}" off the front of `text`.
LaunchSize take_launch_size(std::string_view& text) {
    const bool braced = text.starts_with('{') || text.starts_with('(');
    const std::size_t end = std::min(text.find_first_of(braced ? "})" : ",>"), text.size());
    LaunchSize size{1, 1, 1};
    const std::vector<std::string_view> parts = split(text.substr(0, end).substr(braced ? 1 : 0), ",");
    for (std::size_t axis = 0; axis < std::min(parts.size(), size.size()); ++axis) {
        constexpr std::int64_t largest = 1LL << 31;
        size.at(axis) = std::clamp<std::int64_t>(parse_integer(parts[axis]).value_or(0), 0, largest);
    }
    text.remove_prefix(std::min(end + (braced ? 2 : 1), text.size()));
    return size;
}

void read_kernel(std::string_view cell, GraphDump::Node& node) {
    const std::size_t launch = cell.rfind("<<<");
    node.cuda.name = demangled(std::string(cell.substr(0, launch)));
    node.has_size = launch != std::string_view::npos;
    if (node.has_size) {
        cell.remove_prefix(launch + 3);
        node.cuda.grid = take_launch_size(cell);
        node.cuda.block = take_launch_size(cell);
        node.cuda.bytes = take_launch_size(cell).front();
    }
}

/// Of a copy or fill, in any of the forms that CUDA has printed them in.
void read_transfer(const std::vector<std::string>& cells, GraphDump::Node& node) {
    const auto after = [&](std::string_view key, std::ptrdiff_t distance) {
        const auto found = std::ranges::find(cells, key);
        return cells.end() - found > distance ? std::string_view(found[distance]) : std::string_view();
    };
    const auto number = [&](std::string_view key, std::ptrdiff_t distance) {
        return static_cast<double>(parse_integer(after(key, distance)).value_or(0));
    };
    double bytes = number("Width", 1) * number("Height", 1) * number("Depth", 1);
    node.cuda.name = after("kind", 1).substr(0, after("kind", 1).find(' '));
    if (const auto heads = std::ranges::find(cells, "height"); heads != cells.end()) {
        // A row of headings, from ID to height, is followed by a row of their values.
        const std::ptrdiff_t columns = heads - std::find(cells.begin(), heads, "ID") + 1;
        bytes = number("elementSize", columns) * number("width", columns) * number("height", columns);
    } else if (cells.back().starts_with('(') && cells.back().ends_with(')')) {
        const std::vector<std::string_view> parts =
            split(std::string_view(cells.back()).substr(1, cells.back().size() - 2), ",");
        node.cuda.name = node.cuda.kind == CudaNodeKind::copy ? parts.front() : "";
        bytes = static_cast<double>(parse_integer(parts.back()).value_or(0));
    }
    node.has_size = bytes > 0 && bytes < 1e18;
    node.cuda.bytes = node.has_size ? static_cast<std::int64_t>(bytes) : 0;
}

GraphDump::Node dump_node(const DotFile::Node& source, const std::string& graph) {
    GraphDump::Node node{.id = source.id, .graph = graph};
    std::vector<std::string> cells = cells_of(source);
    // A plain label begins with the node's number.
    if (!cells.empty() && parse_integer(split(cells.front(), " ").front())) {
        cells.erase(cells.begin());
    }
    if (cells.empty()) {
        node.cuda = {CudaNodeKind::other, source.id};
        return node;
    }
    const std::optional<CudaNodeKind> kind =
        source.shape == "octagon" ? std::nullopt : kind_named(cells.front());
    if (source.shape != "octagon" && kind != CudaNodeKind::kernel) {
        std::ranges::copy_if(cells, std::back_inserter(node.children), names_a_graph);
    }
    node.cuda.kind = kind.value_or(source.shape == "octagon" ? CudaNodeKind::kernel
                                   : node.children.empty()   ? CudaNodeKind::other
                                                             : CudaNodeKind::child_graph);
    if (node.cuda.kind == CudaNodeKind::kernel) {
        constexpr std::size_t name_cell = 3;
        read_kernel(!kind ? cells.front() : cells[std::min(name_cell, cells.size() - 1)], node);
    } else if (node.cuda.can_be_disabled()) {
        read_transfer(cells, node);
    } else if (node.cuda.kind == CudaNodeKind::conditional) {
        const auto type = std::ranges::find(cells, "Conditional Type");
        node.cuda.name = cells.end() - type > 1 ? type[1] : "";
    } else if (node.cuda.kind >= CudaNodeKind::event) {
        node.cuda.name = kind ? lowercase(cells.front()) : cells.front();
    }
    return node;
}

}  // namespace

std::string GraphDump::Node::title() const {
    return cuda.kind >= CudaNodeKind::event && cuda.kind != CudaNodeKind::conditional ? cuda.name
                                                                                      : node_title(cuda);
}

std::string GraphDump::Node::size_text() const {
    return has_size ? launch_text(cuda) : "";
}

GraphDump import_graph_dump(const std::filesystem::path& path, const ImportProgress& progress) {
    TextSource source(path);
    std::string text;
    while (source.append_to(text, 1 << 20)) {
        progress(source.progress() / 2);
        if (std::ssize(text) > GraphDump::most_bytes) {
            throw InputError("{} is longer than the limit of {} for a graph", source.name(),
                             bytes_text(GraphDump::most_bytes));
        }
    }
    DotFile file = parse_dot(text, source.name());
    if (file.nodes.empty() && !file.cut_at.empty()) {
        throw InputError("{} is cut short at {}, before any node", source.name(), file.cut_at);
    }
    GraphDump dump{title_of_file(path), {}, std::ssize(file.edges)};
    for (const DotFile::Node& node : file.nodes) {
        const std::string& label = file.cluster_labels[node.cluster];
        dump.nodes.push_back(dump_node(node, label.empty() ? node.cluster : label));
        progress(0.5 + 0.5 * static_cast<double>(dump.nodes.size()) / static_cast<double>(file.nodes.size()));
    }
    bool edges_cross = false;
    for (const auto& [from, to] : file.edges) {
        edges_cross = edges_cross || dump.nodes[from].graph != dump.nodes[to].graph;
        dump.nodes[to].cuda.needs.push_back(from);
    }
    for (GraphDump::Node& node : dump.nodes) {
        sort_unique(node.cuda.needs);
        if (edges_cross) {
            node.graph.clear();
            node.children.clear();
        }
    }
    if (edges_cross || dump.nodes.empty()) {
        dump.warnings.emplace_back(edges_cross ? "edges join its subgraphs, so they are shown as one"
                                               : "the graph is empty");
    }
    if (!file.cut_at.empty()) {
        dump.warnings.push_back("the file is cut short at " + file.cut_at +
                                "; this is what comes before the cut");
    }
    return dump;
}

}  // namespace graphstep
