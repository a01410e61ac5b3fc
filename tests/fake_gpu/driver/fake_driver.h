#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <random>
#include <set>
#include <thread>

#include "core/gpu/gpu.h"

// CUDA's streams, events and graphs as its documentation describes them. It was written without a GPU at
// hand, so passing against it shows that the logic follows those rules, not that they are the real ones.
namespace graphstep::fake {

struct Work {
    CudaNode description;
    /// Throws `GpuError` to fault.
    std::function<void()> run;
};

struct Node {
    Work work;
    std::vector<Node*> needs;
    std::uint64_t id = 0;
};

struct Graph {
    std::uint32_t id = 0;
    std::deque<Node> nodes;
};

struct Executable {
    const Graph* graph = nullptr;
    std::uint32_t id = 0;
    std::set<const Node*> disabled;
};

struct Stream;

/// In the order of `cudaStreamCaptureMode`.
enum class CaptureMode { global, this_thread, relaxed };

struct OpenCapture {
    Graph* graph;
    Stream* origin;
    std::thread::id thread;
    CaptureMode mode;
    bool invalidated = false;
};

struct Stream {
    /// 0 for the legacy default stream.
    std::uint32_t number = 0;
    /// It waits for the legacy default stream, and that for it. PyTorch's streams do not.
    bool blocking = false;
    std::shared_ptr<OpenCapture> capture;
    std::vector<Node*> frontier;
};

struct Event {
    bool recorded = false;
    std::weak_ptr<OpenCapture> capture;
    std::vector<Node*> frontier;
};

/// Work outside a capture runs at once. A graph's runs in a random order that its edges allow, so a missing
/// edge gives wrong numbers.
class Driver {
public:
    // NOLINTNEXTLINE(bugprone-random-generator-seed): a test should fail the same way each time
    Driver() { new_stream(); }

    static const char* error_text(int code);
    [[noreturn]] static void fail(int code) { throw GpuError(code, error_text(code)); }

    Stream& new_stream() { return streams_.emplace_back(static_cast<std::uint32_t>(streams_.size())); }
    Stream& stream(std::size_t number) { return streams_.at(number); }

    void launch(Stream& stream, Work work);
    /// The same in two steps, for a caller that runs the work itself in between.
    void require_launchable(Stream& stream) const;
    void submit(Stream& stream, Work work, std::int64_t began_ns);

    void record(Event& event, Stream& stream) const;
    void wait(Stream& stream, const Event& event) const;
    void synchronize(Stream& stream) const;
    void synchronize(const Event& event) const;
    void synchronize_device() const;
    /// For a call such as cudaMalloc, which the modes of the open captures and of this thread may forbid.
    void require_safe_call() const;
    static inline thread_local CaptureMode thread_mode = CaptureMode::global;
    /// From now on, everything fails with this code.
    void fault(int code) { sticky_ = sticky_ != 0 ? sticky_ : code; }

    void begin_capture(Stream& stream, Graph& graph, CaptureMode mode);
    void end_capture(Stream& stream);
    Executable instantiate(const Graph& graph);
    void launch(const Executable& executable, Stream& stream);

    /// Set while a profiler listens.
    std::optional<Activity> activity;
    std::vector<std::uint64_t> marks;

private:
    void require_health() const;
    std::uint32_t note_call(const char* name, std::int64_t began_ns);
    void note_work(const CudaNode& work, std::int64_t began_ns, std::uint32_t stream,
                   std::uint32_t correlation, std::uint64_t node_id);
    void run_or_fault(const Work& work);

    std::deque<Stream> streams_;
    int sticky_ = 0;
    std::uint32_t graphs_ = 0;
    std::uint32_t calls_ = 0;
    std::minstd_rand order_;
};

}  // namespace graphstep::fake
