#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <mutex>
#include <unordered_map>

#include "core/engine/compat/gpu_trace.h"
#include "core/engine/session/process_log.h"
#include "core/gpu/gpu.h"

namespace graphstep {

/// Logs the process's allocations, CUDA events, waits and graphs, and gives each its number in the log. Any
/// thread may use it, and it is never destroyed.
class DeviceWatch : GpuTraceListener {
public:
    /// Null unless the current log has one.
    static DeviceWatch* current();
    /// The current log's, made if need be. From then on, every thread's ops are logged too.
    static DeviceWatch& start(ProcessLog& log);

    /// Once CUDA has started. Throws `InputError` if graphstep cannot use the GPU.
    void watch_gpu();
    /// Another listener, such as PyTorch's stream sanitizer, may have taken the trace hooks.
    void reclaim_hooks();

    /// `no_id` unless it is a CUDA stream.
    StreamId stream_id(c10::Stream stream);
    /// This thread's stream on that device, and the graph that it is capturing. Both are `no_id` on the host.
    std::pair<StreamId, GraphId> launch_target(c10::Device device);
    ByteRange range_of(const at::Tensor& tensor);
    /// For host memory, which no hook reports.
    void note_host_allocation(std::uintptr_t address, std::int64_t bytes);
    void freed(std::uintptr_t address) override;
    /// Pinned memory gets its number when it is first used asynchronously, or given to NumPy.
    void note_if_pinned(const at::Tensor& tensor);
    /// For the result of `torch.empty`.
    void note_uninitialized(const at::Tensor& tensor);
    /// It is logged only once, and only for memory from `torch.empty`.
    void note_unseen_write(const at::Tensor& tensor);
    /// A number for a CUDA event that no hook reports.
    std::int64_t new_event();
    /// For a wait that no hook reports.
    void note_wait_between(StreamId waiting, StreamId awaited);
    /// Logs it if it is CUDA's and a capture is under way.
    void note_error(const std::string& message);
    /// A query that succeeds orders the host as a wait does.
    void event_synchronized(std::uintptr_t event) override;
    void stream_synchronized(std::uintptr_t stream) override;

    /// On this thread's stream, which has just begun to capture, or else on the host.
    GraphId begin_capture(bool on_gpu, bool is_emulated);
    /// The capture's streams are no longer asked about.
    void stop_capturing(GraphId graph);
    bool is_any_capturing();
    /// For a graph of cudagraph trees. Its replays return new tensors on these addresses, with no allocation.
    void keep_pool_outputs(GraphId graph, const std::vector<at::Tensor>& outputs);
    /// Returns the event's number.
    std::int64_t note_replay(Replay replay, bool on_gpu, std::optional<StackId> stack);

    /// While one lives, this thread's waits are held back, so that they follow the op that makes them.
    class HeldWaits {
    public:
        explicit HeldWaits(DeviceWatch& watch);
        HeldWaits(const HeldWaits&) = delete;
        HeldWaits& operator=(const HeldWaits&) = delete;
        ~HeldWaits();

    private:
        friend DeviceWatch;
        DeviceWatch& watch_;
        HeldWaits* outer_;
        std::vector<Synchronize> waits_;
    };

    /// While one lives, it is told of each stream that this thread makes wait, once that is logged.
    class StreamWaitListener {
    public:
        explicit StreamWaitListener(std::function<void(StreamId)> on_wait);
        StreamWaitListener(const StreamWaitListener&) = delete;
        StreamWaitListener& operator=(const StreamWaitListener&) = delete;
        ~StreamWaitListener();

    private:
        friend DeviceWatch;
        std::function<void(StreamId)> on_wait_;
        StreamWaitListener* outer_;
    };

    ProcessLog& log;

private:
    struct Block {
        AllocationId id;
        std::int64_t bytes;
        bool is_on_device;
        /// No hook reports when pinned memory is freed.
        std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> pinned;
        bool is_from_empty = false;
    };

    explicit DeviceWatch(ProcessLog& process_log) : log(process_log) {}

    bool is_current() const { return ProcessLog::current() == &log; }
    bool watches_this_thread() const;
    StreamId stream_id(std::uintptr_t handle, int device);
    StreamId stream_on_current_device(std::uintptr_t handle);
    std::int64_t event_id(std::uintptr_t handle);
    /// Needs the mutex. Gives the block's address too.
    std::pair<const std::uintptr_t, Block>* block_of(const at::Tensor& tensor);
    void note_allocation(Allocate allocate, const c10::Storage* pinned = nullptr);
    void note_wait(Synchronize wait);

    void allocated(std::uintptr_t address) override;
    void event_recorded(std::uintptr_t event, std::uintptr_t stream) override;
    void event_awaited(std::uintptr_t event, std::uintptr_t stream) override;
    void event_deleted(std::uintptr_t event) override;
    void device_synchronized() override;

    std::atomic<Gpu*> gpu_ = nullptr;
    std::mutex mutex_;
    std::map<std::uintptr_t, Block> blocks_;
    AllocationId allocations_ = 0;
    /// Each device's default stream has the handle 0.
    std::map<std::pair<std::uintptr_t, int>, StreamId> streams_;
    std::unordered_map<std::uintptr_t, std::int64_t> events_;
    std::int64_t event_count_ = 0;
    std::map<PoolKey, int> pools_{{PoolKey(), 0}};
    /// By CUDA's id of each capture that is under way.
    std::map<std::uint64_t, GraphId> captures_;
    std::map<GraphId, c10::Device> graph_devices_;
    std::map<GraphId, std::map<std::uintptr_t, Block>> pool_outputs_;
    GraphId graph_count_ = 0;
};

}  // namespace graphstep
