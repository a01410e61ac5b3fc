#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "core/device/driver/address_space.h"
#include "core/trace/gpu_report.h"

namespace graphstep::device {

struct Event;

/// A kernel, a copy or the like, with its addresses and numbers fixed.
struct Work {
    CudaNode description;
    /// May be empty. An exception from it is a sticky error: its own if it is a `GpuError`, else an assert.
    std::function<void()> run;
    /// Device and pinned memory only. A launch faults if any of it has been given up.
    std::vector<Bytes> reads;
    std::vector<Bytes> writes;
    /// How long it keeps its stream busy after it has run, as `torch.cuda._sleep` does.
    std::int64_t sleep_ns = 0;
    /// For the node of an external event, one of these is set.
    std::shared_ptr<Event> recorded_event;
    std::shared_ptr<Event> awaited_event;
};

CudaNode copy_node(bool from_device, bool to_device, std::size_t size);

struct Node {
    Work work;
    /// All are earlier in the graph.
    std::vector<Node*> needs;
    /// The graph's id, and in the lower half the node's position.
    std::uint64_t id = 0;

    std::uint32_t position() const { return static_cast<std::uint32_t>(id); }
};

struct Graph {
    std::uint32_t id = 0;
    std::deque<Node> nodes;
    /// What the program wants kept alive as long as the graph is.
    std::vector<std::shared_ptr<void>> user_objects;
};

struct Executable {
    std::shared_ptr<const Graph> graph;
    std::uint32_t id = 0;
    /// By position, like the next.
    std::vector<bool> disabled;
    std::vector<std::vector<std::uint32_t>> followers;
    /// `AddressSpace::removals` when all its memory was last seen to be there.
    std::optional<std::uint64_t> checked_at;

    /// What CUPTI calls its copy of the node.
    std::uint64_t id_of(const Node& node) const { return std::uint64_t{id} << 32 | node.position(); }
    void set_enabled(const Node& node, bool enabled);
};

/// In the form of `cudaGraphDebugDotPrint`.
std::string dot_text(const Graph& graph);

}  // namespace graphstep::device
