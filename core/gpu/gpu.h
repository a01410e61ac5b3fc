#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>

#include "core/trace/gpu_report.h"

namespace at {
struct Generator;
}

// All that the engine asks of CUDA, CUPTI and LibTorch's CUDA classes. core/cuda implements it with as little
// logic as it can, since only a GPU can run that. Members throw `GpuError`.
namespace graphstep {

class __attribute__((visibility("default"))) GpuError : public std::runtime_error {
public:
    GpuError(int cuda_code, const std::string& message) : std::runtime_error(message), code(cuda_code) {}
    /// A `cudaError_t`, or 0 if the error is not from the CUDA runtime.
    int code;
};

/// Null is the legacy default stream.
using StreamHandle = void*;
using NodeHandle = void*;
using EventHandle = std::shared_ptr<void>;

struct CaptureState {
    enum class Status { none, active, invalidated };
    Status status = Status::none;
    /// The same for all the streams of one active capture.
    std::uint64_t id = 0;
    /// The nodes that the stream's next work would follow.
    std::vector<NodeHandle> frontier;
};

/// One capture, with a memory pool of its own. Its nodes can be asked for while it is active and after it
/// has succeeded.
class CudaGraph {
public:
    virtual ~CudaGraph() = default;

    /// Before `begin`, for any generator but the default one.
    virtual void add_generator(const at::Generator& generator) = 0;
    /// Both on the current stream. Even when `end` throws, the capture is over.
    virtual void begin() = 0;
    virtual void end() = 0;

    virtual std::size_t node_count() = 0;
    /// In no known order.
    virtual std::vector<NodeHandle> nodes() = 0;
    virtual std::vector<NodeHandle> needs_of(NodeHandle node) = 0;
    /// Without the op and the needs, and with a kernel's name still mangled.
    virtual CudaNode describe(NodeHandle node) = 0;

    /// Replaces any earlier executable graph. All its nodes are enabled.
    virtual void instantiate() = 0;
    virtual void set_enabled(NodeHandle node, bool enabled) = 0;
    /// On the current stream, without waiting. It advances the generators.
    virtual void launch() = 0;

    /// Before `begin`: other threads may go on allocating, which torch.cuda.graph does not let them.
    bool leaves_other_threads_alone = false;
};

/// One of CUPTI's activity records.
struct ActivityRecord {
    GpuEventKind kind = GpuEventKind::kernel;
    /// A kernel's is mangled.
    std::string name;
    /// Both are 0 if it has no times.
    std::uint64_t start_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint32_t stream = 0;
    /// Shared by a host call and all the work that it launched.
    std::uint32_t correlation = 0;
    /// Of the executable graph's node; 0 outside a graph.
    std::uint64_t node_id = 0;
    LaunchSize grid{};
};

struct Activity {
    /// In no known order.
    std::vector<ActivityRecord> records;
    /// By correlation, the mark that was in force.
    std::map<std::uint32_t, std::uint64_t> marks;
    /// For each node that instantiating made, the id of the one it was made from.
    std::map<std::uint64_t, std::uint64_t> clones;
    std::int64_t dropped = 0;
};

/// Records activity for as long as it lives. It must be there before a graph is instantiated.
class Profiler {
public:
    virtual ~Profiler() = default;
    /// Between these, this thread's calls into CUDA carry the mark.
    virtual void push_mark(std::uint64_t mark) = 0;
    virtual void pop_mark() = 0;
    /// Of a node as it was captured, which is not the id that records carry.
    virtual std::uint64_t node_id(NodeHandle node) = 0;
    virtual std::uint32_t executable_id(CudaGraph& graph) = 0;
    /// What has finished since the last call, and all clones so far. It does not wait for the device.
    virtual Activity collect() = 0;
};

struct GpuFacts {
    std::string name;
    std::int64_t memory_bytes = 0;
    /// "13.0": the newest CUDA that the driver supports, and PyTorch's.
    std::string driver;
    std::string runtime;
};

/// As PyTorch's `MempoolId_t`. The default pool's is two zeros.
using PoolKey = std::pair<std::uint64_t, std::uint64_t>;

/// What the caching allocator knows of a block that it hands out.
struct BlockInfo {
    int device = 0;
    std::int64_t bytes = 0;
    StreamHandle stream = nullptr;
    PoolKey pool;
};

/// The first GPU that the process can see.
class Gpu {
public:
    virtual ~Gpu() = default;

    virtual GpuFacts facts() = 0;
    virtual std::string error_text(int code) = 0;
    /// Waits for all streams. An error that it throws is cleared, unless it is sticky.
    virtual void synchronize() = 0;
    /// Gives cached memory back, which cannot be done during a capture.
    virtual void empty_cache() = 0;
    /// `listener` is called for the rest of the process's life, on the allocating thread and with the
    /// allocator's lock held, just before PyTorch's trace hook. CUDA must have been started.
    virtual void on_allocation(std::function<void(const BlockInfo&)> listener) = 0;
    /// Frees cuBLAS's workspaces for the stream. The next matrix product there allocates another.
    virtual void free_workspaces(StreamHandle stream) = 0;
    /// As `CUDAGeneratorImpl`'s: whether the generator has been seeded or set since this was last asked.
    virtual bool reset_rnn_state(const at::Generator& generator) = 0;

    /// It does not wait for the default stream, and lasts as long as the process.
    virtual StreamHandle new_stream() = 0;
    /// This thread's, on which PyTorch launches and allocates.
    virtual StreamHandle current_stream() = 0;
    virtual void set_current_stream(StreamHandle stream) = 0;
    /// Of the `c10::Stream` with this id.
    virtual StreamHandle handle_of(int device, std::int64_t id) = 0;
    virtual EventHandle record(StreamHandle stream) = 0;
    virtual void wait(StreamHandle stream, const EventHandle& event) = 0;
    virtual CaptureState capture_state(StreamHandle stream) = 0;

    virtual bool is_done(const EventHandle& event) = 0;
    virtual void synchronize_event(const EventHandle& event) = 0;
    /// While `true`, this thread's calls do not break a capture on another thread. Returns the earlier value.
    virtual bool exchange_relaxed_mode(bool is_relaxed) = 0;

    /// On the current device or in pinned memory, and unknown to PyTorch's allocators.
    virtual std::shared_ptr<void> allocate(std::int64_t bytes, bool is_pinned) = 0;
    /// Of the current device.
    virtual std::int64_t free_bytes() = 0;
    virtual bool is_mapped(const void* address) = 0;
    /// Between any two kinds of memory.
    virtual void copy(void* to, const void* from, std::int64_t bytes, StreamHandle stream) = 0;

    virtual std::unique_ptr<CudaGraph> new_graph() = 0;
    /// Throws if another profiler holds CUPTI.
    virtual std::unique_ptr<Profiler> start_profiler() = 0;
};

/// The name of the Python capsule in which `graphstep._cuda.open()` returns a `Gpu*`.
inline constexpr const char* gpu_capsule = "graphstep.Gpu";

}  // namespace graphstep
