#pragma once

#include <array>

#include "core/trace/run.h"
#include "core/trace/symbols.h"
#include "core/trace/value_comparison.h"

// What a check on a GPU adds to a capture.
namespace graphstep {

/// An index into `GpuReport::nodes`.
using KernelId = std::int32_t;
using LaunchSize = std::array<std::int64_t, 3>;

enum class CudaNodeKind {
    kernel,
    copy,
    fill,
    empty,
    host_call,
    child_graph,
    event,
    memory,
    conditional,
    other
};

/// A node of a CUDA graph.
struct CudaNode {
    CudaNodeKind kind = CudaNodeKind::kernel;
    /// A kernel's demangled name, or a copy's direction.
    std::string name;
    LaunchSize grid{};
    LaunchSize block{};
    /// A kernel's dynamic shared memory, or what a copy or fill writes.
    std::int64_t bytes = 0;
    /// The op that launched it.
    OpId op = no_id;
    std::vector<KernelId> needs;

    /// Whether it can be kept out of a launch.
    bool can_be_disabled() const { return kind <= CudaNodeKind::fill; }
    bool operator==(const CudaNode&) const = default;
};

/// The ways in which a check runs the model's work.
enum class Execution {
    eager,
    model_graph,  ///< a capture of the model's own call, as torch.cuda.graph makes it
    one_stream,   ///< a graph of the recorded ops
    many_streams,
};

/// A place in the model's call under a real capture.
struct CapturePlace {
    /// Outermost first.
    std::vector<Frame> stack;
    std::string module;
    /// The short name of the op there, if there is one.
    std::string call;
    /// The same op in the captured run, if that has it.
    OpId op = no_id;
    bool operator==(const CapturePlace&) const = default;
};

/// Nodes that appeared between two ops, so that no op launched them.
struct UnrecordedWork {
    CapturePlace after;
    std::vector<CudaNode> nodes;
    bool operator==(const UnrecordedWork&) const = default;
};

struct RaceKind {
    bool earlier_writes = false;
    bool later_writes = false;
    /// An index or a compiled kernel selects the elements, so the two may have none in common.
    bool is_selected = false;
    /// The earlier op's tensor was freed, and the later op's has its memory.
    bool is_reuse = false;
    bool operator==(const RaceKind&) const = default;
};

/// Two ops of the model's own graph that use the same bytes, and that no wait puts in order.
struct GraphRace {
    CapturePlace earlier;
    CapturePlace later;
    RaceKind kind;
    bool operator==(const GraphRace&) const = default;
};

/// One real capture, and its successive replays against the model's calls.
struct GraphTrial {
    Execution execution = Execution::model_graph;
    int streams = 1;
    int nodes = 0;
    /// Why there is no graph; empty if there is one.
    std::string error;
    /// CUDA's, or 0 if PyTorch or the model objected before CUDA could.
    int error_code = 0;
    CapturePlace error_place;
    /// For the captured call and each retrace. Only outputs are compared.
    std::vector<ValueComparison> replays;

    bool captured() const { return error.empty(); }
    bool operator==(const GraphTrial&) const = default;
};

/// An error after which the process could not use the GPU again.
struct GpuFault {
    int code = 0;
    std::string message;
    Execution execution = Execution::eager;
    /// The run whose inputs were in use.
    int run = no_id;
    bool operator==(const GpuFault&) const = default;
};

enum class GpuEventKind { kernel, copy, fill, host_call };

/// Something that CUPTI timed.
struct GpuEvent {
    Execution execution = Execution::eager;
    GpuEventKind kind = GpuEventKind::kernel;
    std::string name;
    /// From 0 in the order of first use. CUDA chooses a graph's streams itself. A host call has none.
    int stream = no_id;
    Interval time;
    OpId op = no_id;
    KernelId node = no_id;
    bool operator==(const GpuEvent&) const = default;
};

/// How complete the events of one execution are.
struct GpuTrace {
    Execution execution = Execution::eager;
    /// Records that CUPTI lost, or gave no times.
    std::int64_t dropped = 0;
    /// Work on the device that could not be joined to an op.
    std::int64_t unmatched = 0;
    bool operator==(const GpuTrace&) const = default;
};

struct GpuReport {
    std::vector<GraphTrial> trials;
    /// In the model's own capture: ops that ran at once, on a stream outside it.
    std::vector<CapturePlace> uncaptured_ops;
    std::vector<UnrecordedWork> unrecorded;
    /// Of the one-stream graph, in the order of the ops. A node follows those that it needs.
    std::vector<CudaNode> nodes;
    std::vector<GpuTrace> traces;
    std::vector<GpuEvent> events;
    /// Why there are no traces, if they were wanted.
    std::string untimed_because;
    /// Its code is 0 if there was none.
    GpuFault fault;
    /// Sorted: the ops of the captured run that a real capture took in without breaking.
    std::vector<OpId> captured_ops;
    /// The leaves whose AccumulateGrad nodes were on another stream, from before the check.
    std::vector<std::string> moved_accumulators;
    std::vector<GraphRace> races;

    /// Null if it was not tried.
    const GraphTrial* trial(Execution execution) const;
    /// An op's nodes, from the first up to but excluding the second.
    std::pair<KernelId, KernelId> nodes_of(OpId op) const;
    /// By node, how long it took in the one-stream graph, or -1.
    std::vector<std::int64_t> node_times() const;
    bool operator==(const GpuReport&) const = default;
};

/// The spellings used in JSON and in the capture file.
std::string_view name_of(CudaNodeKind kind);
std::string_view name_of(Execution execution);
std::string_view name_of(GpuEventKind kind);

}  // namespace graphstep
