#pragma once

#include <random>

#include "core/device/driver/activity_log.h"
#include "core/device/driver/errors.h"
#include "core/device/driver/graph.h"

// The virtual GPU's streams, events and graphs, as CUDA's documentation describes them. Nothing here has been
// compared with a GPU.
namespace graphstep::device {

struct Stream;

/// In the order of `cudaStreamCaptureMode`.
enum class CaptureMode { global, this_thread, relaxed };

struct OpenCapture {
    std::shared_ptr<Graph> graph;
    Stream* origin;
    std::thread::id thread;
    CaptureMode mode;
    bool invalidated = false;

    /// See `Driver::defer_errors`.
    std::function<void(const char* call)> on_deferred_error;
    /// The code of the first.
    int deferred_error = 0;
    bool has_unreported_error = false;
    std::vector<std::pair<Bytes, std::vector<std::byte>>> overwritten;
};

struct Stream {
    /// The first ones are the devices' legacy default streams.
    std::uint32_t number = 0;
    int device = 0;
    /// It waits for the legacy default stream, and that for it. PyTorch's streams do not.
    bool blocking = false;
    int priority = 0;
    std::int64_t busy_until_ns = 0;
    std::shared_ptr<OpenCapture> capture;
    std::vector<Node*> frontier;

    bool is_legacy() const { return static_cast<int>(number) == device; }
};

struct Event {
    bool has_timing = true;
    bool recorded = false;
    std::int64_t reached_ns = 0;
    /// If it was last recorded in a capture, it stands for that one's `frontier`, and is of no use outside.
    bool is_captured = false;
    std::weak_ptr<OpenCapture> capture;
    std::vector<Node*> frontier;
};

struct DriverOptions {
    int devices = 1;
    std::size_t bytes_per_device = std::size_t{1} << 30;
};

/// What becomes of work that is launched on a stream.
enum class LaunchMode {
    at_once,
    captured,
    /// It runs at once, and is taken back when the capture ends.
    undone_later
};

/// Work outside a capture runs at once, on the thread that launches it. A graph's runs in a random order that
/// its edges allow, so a missing edge gives wrong numbers. Any thread may call any member, and all throw
/// `GpuError`. Several modules hold this code and share one object, so it has no static state.
class Driver {
public:
    explicit Driver(DriverOptions options = {});

    int device_count() const { return devices_; }
    Stream& legacy_stream(int device);
    /// It lasts as long as the driver.
    Stream& new_stream(int device = 0, bool blocking = false, int priority = 0);
    Stream& stream(std::size_t number);

    void launch(Stream& stream, Work work);
    /// For a caller that would rather run the work itself where the mode is `at_once`.
    LaunchMode launch_mode(Stream& stream);
    /// For a caller that runs the work itself where the mode is `undone_later`.
    void save_for_undo(Stream& stream, std::span<const Bytes> writes);
    /// Tells the profiler of work that the caller has run itself.
    void note_finished(const Stream& stream, const CudaNode& work, std::int64_t began_ns);

    /// An `external` record or wait in a capture becomes a node, and not an edge.
    void record(const std::shared_ptr<Event>& event, Stream& stream, bool external = false);
    void wait(Stream& stream, const std::shared_ptr<Event>& event, bool external = false);
    void synchronize(Stream& stream);
    void synchronize(const Event& event);
    void synchronize_device(int device);
    bool is_done(Stream& stream);
    bool is_done(const Event& event);
    /// Nothing while either has not been reached.
    std::optional<float> elapsed_ms(const Event& start, const Event& end);

    /// For a call such as cudaMalloc, which the modes of the open captures and of this thread may forbid.
    void require_safe_call();
    CaptureMode exchange_thread_mode(CaptureMode mode);
    void begin_capture(Stream& stream, CaptureMode mode);
    /// Even if it throws, the capture is over, unless the stream is not the one that began it.
    std::shared_ptr<Graph> end_capture(Stream& stream);
    CaptureState capture_state(const Stream& stream);
    /// Null unless the stream's capture is active.
    std::shared_ptr<Graph> capturing_graph(const Stream& stream);

    /// From now on, a call of the capturing thread that waits for the device does not fail. The listener is
    /// told of each synchronization or query, the graph's work so far is run, and so is all that follows.
    /// `end_capture` then takes all that back, and fails. So one capture shows all of its causes.
    void defer_errors(Stream& stream, std::function<void(const char* call)> listener);
    /// Does that for something that the caller would refuse. False if errors are not deferred.
    bool defer_refusal(Stream& stream, int code = cuda_error::capture_unsupported);

    Executable instantiate(std::shared_ptr<const Graph> graph);
    void launch(Executable& executable, Stream& stream);

    /// From now on, everything fails with this code. The cause goes to stderr, as a kernel's assert does.
    void fault(int code, const std::string& cause);
    void require_health();
    /// Takes note of something that only a real GPU could do, and returns the error for it.
    /// If it `recurs_unseen`, later work may be lost to it with no further call.
    GpuError limit(const std::string& what, bool recurs_unseen = false);
    /// For a caller that has found another way.
    void forget_limit(const std::string& message);
    /// The messages from the one at that position on, and the earlier ones that recur unseen.
    std::vector<std::string> limits(std::size_t first = 0);

    AddressSpace memory;
    ActivityLog activity;

private:
    using Lock = std::unique_lock<std::recursive_mutex>;
    struct Limit {
        std::string message;
        bool recurs_unseen;
    };

    void require_launchable(Stream& stream);
    /// Breaks the capture and throws, unless the error is deferred.
    void refuse(OpenCapture& capture, int code);
    /// Tells the listener, if this thread's last call has had its error deferred. The lock must be free.
    void report_deferred_error(const char* call);
    void add_node(Stream& stream, Work work);
    void run_or_fault(const Work& work);
    bool has_its_memory(const Work& work) const;
    /// Takes the time at which a node that has just run could have begun, and returns that at which it ends.
    std::int64_t finish_node(const Work& work, std::int64_t ready_ns);
    /// Null for an event that was recorded outside a capture, or never. Throws if its capture is over.
    static std::shared_ptr<OpenCapture> capture_of(const Event& event);
    /// These check that the call is allowed, and return the time at which the work ends.
    std::int64_t done_at(Stream& stream);
    std::int64_t done_at(const Event& event);

    std::recursive_mutex mutex_;
    int devices_;
    std::deque<Stream> streams_;
    std::vector<std::shared_ptr<OpenCapture>> captures_;
    /// Of the threads whose mode is not the global one.
    std::map<std::thread::id, CaptureMode> thread_modes_;
    std::atomic<int> sticky_ = 0;
    std::uint32_t graphs_ = 0;
    std::minstd_rand order_;
    std::vector<Limit> limits_;
};

}  // namespace graphstep::device
